#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "broker/storage/store/store.h"
#include "tests/simulation/call.h"
#include "tests/simulation/world.h"

namespace waybill::simulation {

struct Report {
  // The broken promises. Empty if all is well.
  std::vector<std::string> violations;
  // The same for the same seed.
  uint64_t fingerprint = 0;

  // What the run got to exercise.
  int nodes = 0;
  int handled = 0;
  int dead_letters = 0;
  int refusals = 0;
  int crashes = 0;
  int alarms = 0;
  int full_disks = 0;
  int back_pressure = 0;
  int purged = 0;
  int parked = 0;
  int shared_payloads = 0;
  int continuations = 0;
  int undos = 0;
  int healthy_calls = 0;
  int spans = 0;
  int new_release_calls = 0;
  int at_limit = 0;
  int debounced = 0;
  int fair_calls = 0;
};

// What clients have seen, and what the promises then demand.
class Model {
 public:
  // What the run does that allows more than the promises otherwise would.
  struct Allowances {
    bool clock_steps = false;
    bool dead_letters_are_retried = false;
    bool results_are_dropped = false;
    bool handlers_keep_no_state = false;
  };

  Model(World& world, bool narrate) : world_(world), narrate_(narrate) {}

  std::deque<Call>& calls() { return calls_; }
  Call& Add(Call call);
  Call& CallOf(const wire::Message& message) { return calls_.at(std::stoul(message.correlation())); }
  Report& report() { return report_; }
  Allowances& allowances() { return allowances_; }

  void Note(const std::string& what) const;
  void Violation(const std::string& what);

  // A store has lost what it committed. The promises hold again for what is sent from now on.
  void OnStoreLost() { last_loss_ = world_.now(); }
  bool IsPromised(const Call& call) const { return call.sent_at > last_loss_; }
  // An operator has asked for a purge of kWork on that node.
  void OnPurge(const std::string& node) { last_purge_[node] = world_.now(); }
  void OnAlarm(const std::string& text);
  // A broker sends the message to an instance.
  void OnDelivery(const std::string& node, const wire::Message& message);
  void OnRun(const wire::Message& message);
  // It learns from the history that is written which messages were cancelled and purged.
  void OnCommit(const std::string& node, const store::Batch& batch);

  // At the end, once for each node and then once in all.
  void ReadDisk(const std::string& node, const store::Reader& disk);
  void Check();

 private:
  // What became of one call.
  struct Outcome {
    // How often it was handled, became a dead letter or was purged, by node.
    std::map<std::string, int> endings;
    std::vector<std::string> committed_on;
    bool cancelled = false;
    std::set<std::string> delivered_on;
    // Its continuations that were handled, became dead letters or were purged.
    int continuations = 0;
  };

  void Violation(const Call& call, const std::string& what);
  void RecordEnding(const std::string& node, const wire::Message& message);
  void OnDeadLetters(const std::string& record);
  void OnHistory(const std::string& node, const std::string& page);
  void ReadLedger(const std::string& node, const std::string& entry);
  void CheckEndings(const Call& call);
  void CheckResult(const Call& call);
  void CheckHandlerSend(const Call& call);

  World& world_;
  const bool narrate_;
  std::deque<Call> calls_;
  Report report_;
  Allowances allowances_;
  Millis last_loss_ = -1;
  std::map<std::string, Millis> last_purge_;
  std::map<size_t, Outcome> outcomes_;
  // By node and key, the call that was last delivered.
  std::map<std::pair<std::string, std::string>, size_t> last_delivered_;
  // The requests whose undos have committed.
  std::set<std::pair<std::string, size_t>> undone_;
  // By node and key, the count in its state. By node, key, sender, rule and address, the last call.
  std::map<std::pair<std::string, std::string>, int> counts_;
  std::map<std::tuple<std::string, std::string, std::string, wire::Rule, std::string>, size_t> last_of_key_;
};

}  // namespace waybill::simulation
