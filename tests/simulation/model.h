#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "broker/storage/store/store.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/world.h"

namespace waybill::simulation {

// The application that handles every call. With each outcome it commits an entry to the queue of kLedger,
// which nobody reads: so at the end the disks show which outcomes committed, and in what order.
inline constexpr const char* kWork = "Work";
inline constexpr const char* kLedger = "Ledger";

inline constexpr const char* kBulkMethod = "simulation.Work/Many";

// One call or event. Its payload is its index.
struct Order {
  enum class Answer : uint8_t { kPending, kAccepted, kRefused, kUnknown };
  enum class Cancel : uint8_t { kNo, kMaybe, kYes };

  std::string from{};
  // A node, or empty for an event.
  std::string to{};
  wire::Rule rule = wire::PERSISTENT;
  std::string key{};
  Millis sent_at = 0;
  Millis delay = 0;
  bool awaited = false;
  // For a method whose handler takes batches.
  bool bulk = false;
  // How its handler behaves at first.
  int retries = 0;
  bool fails_finally = false;

  Answer answer = Answer::kPending;
  Cancel cancel = Cancel::kNo;
  wire::Id id{};
  int copies = 1;
  int runs = 0;
  std::optional<wire::Result> result{};
};

// What clients have seen, and what the promises then demand.
class Model {
 public:
  Model(World& world, bool narrate) : world_(world), narrate_(narrate) {}

  std::deque<Order>& orders() { return orders_; }
  Verdict& verdict() { return verdict_; }

  void Note(const std::string& what) const;
  void Violation(const std::string& what);

  // A store has lost what it committed. The promises hold again for what is sent from now on.
  void OnDisaster() { last_disaster_ = world_.now(); }
  bool IsPromised(const Order& order) const { return order.sent_at > last_disaster_; }
  // A purge of kWork may take whatever has been sent there, or soon will be.
  void OnPurge(const std::string& node) { purged_until_[node] = world_.now() + 1000; }
  void OnClockStep() { clock_stepped_ = true; }
  void OnAlarm(const std::string& text);
  void OnRun(size_t index);

  // At the end, once for each node and then once in all.
  void ReadDisk(const std::string& node, const store::Reader& disk);
  void Judge();

 private:
  bool MayBePurged(const Order& order) const;
  void ReadLedger(const std::string& node, const std::string& entry);
  void CheckTidy(const std::string& node, const store::Reader& disk);
  void CheckCount(size_t index);
  void CheckResult(size_t index);

  World& world_;
  const bool narrate_;
  std::deque<Order> orders_;
  Verdict verdict_;
  Millis last_disaster_ = -1;
  bool clock_stepped_ = false;
  std::map<std::string, Millis> purged_until_;

  // For each order, how often it ended on each node, and how often by committing.
  std::map<size_t, std::map<std::string, int>> endings_;
  std::map<size_t, int> commits_;
  // By node and key, the count in its state; by node, key, sender, rule and address, the last order.
  std::map<std::pair<std::string, std::string>, int> counts_;
  std::map<std::tuple<std::string, std::string, std::string, wire::Rule, std::string>, size_t> last_in_line_;
};

}  // namespace waybill::simulation
