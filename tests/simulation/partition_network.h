#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/simulation/machine.h"
#include "tests/simulation/model.h"
#include "tests/simulation/partition_clients.h"
#include "tests/simulation/world.h"
#include "waybill/partition.pb.h"

namespace waybill::simulation {

// Four machines, n0 to n3, around the application kDiary. The last only sends. It notes what it sends, and
// in the end compares that with the state of each key.
class PartitionNetwork {
 public:
  static constexpr int kNodes = 4;
  static constexpr int kKeys = 16;

  struct Options {
    // Zero for an application that is not partitioned yet.
    uint32_t partitions = 4;
    std::vector<std::string> nodes{"n0", "n1", "n2"};
    // Otherwise every node has a link to every other.
    bool is_chain = false;
    // In place of either, all nodes in the order of a ring. Those after n3 only relay.
    std::vector<int> ring{};
    bool holds_keys = true;
    bool small_caches = false;
    bool has_workers = true;
    std::optional<uint64_t> disk_bytes{};
    // By node, the address that its caller uses.
    std::vector<std::string> addresses = std::vector<std::string>(kNodes, kDiary);
    PlantedFault planted = PlantedFault::kNone;
    // Changes the settings of each node.
    std::function<void(core::Settings&)> configure{};
  };

  PartitionNetwork(uint64_t seed, const Options& options);

  static std::string NameOf(int64_t node);
  static std::string KeyOf(int64_t number);

  World& world() { return world_; }
  Model& model() { return model_; }
  Machine& machine(int64_t node) { return machines_.at(node); }
  DiaryCaller& caller(int64_t node) { return callers_.at(node); }
  DiaryWorker& worker(int64_t node) { return workers_.at(node); }
  DiaryWorker::Behaviour& behaviour() { return behaviour_; }
  // Alarms are among these.
  std::vector<std::string>& violations() { return model_.report().violations; }

  // Changes kDiary's settings in one node's file, or in all.
  void Reload(int64_t node, uint32_t partitions, const std::vector<std::string>& nodes);
  void Reload(uint32_t partitions, const std::vector<std::string>& nodes);

  // `kind` is the payload's first letter, as for the DiaryWorker. With 'w' the call is delayed.
  void Send(int64_t node, const std::string& key, char kind = 'p');
  // Calls of every kind, from all nodes, from now on and for this long.
  void AddLoad(Millis span, int calls);

  static admin::Request Move(int64_t partition, int64_t to);
  static admin::Request Balance();
  admin::PartitionMap List(int64_t node = 0);
  // As that node's disk has it.
  storage::PartitionedApplication RecordOf(int64_t node);
  // By node, for those that have any.
  std::map<std::string, std::string> StatesOf(const std::string& key);

  // For a network without workers.
  ScriptedInstance& AddInstance(int64_t node, ScriptedInstance::Handler handler,
                                wire::Offer offer = ScriptedInstance::AnyMethod());
  // A key of that partition. Each index gives another.
  std::string KeyIn(uint32_t partition, int index = 0) const;
  // Waits until what has been asked for is done, or notes a violation.
  void Settle();
  // Waits for the end of the move.
  void MoveNow(int64_t partition, int64_t to);
  // Crashes the node, and starts it again with these records, as after `waybill restore`.
  void Restore(int64_t node, store::Batch backup);

  void Crash(int64_t node, Millis down_for);
  // Cuts all links of the node.
  void Isolate(int64_t node, Millis span);

  // Runs until `done`, and returns whether that came in time.
  bool RunUntil(const std::function<bool()>& done, Millis limit = 60'000);
  bool HasSettled();
  // Retries the dead letters, lets everything end, and returns the broken promises.
  std::vector<std::string> Finish();

 private:
  struct Sent {
    std::string payload;
    int64_t node = 0;
    // Set if its result is kept.
    wire::Id id{};
  };

  int CountMachines() const { return std::max(kNodes, static_cast<int>(options_.ring.size())); }
  bool AreLinked(int node, int earlier) const;
  core::Settings SettingsOf(int node) const;
  void RetryDeadLetters();
  void CheckKey(const std::string& key, const std::vector<Sent>& sent);
  void CheckCall(const Sent& call, std::map<std::string, int>& counts);

  const Options options_;
  World world_;
  Model model_{world_, /*narrate=*/false};
  DiaryWorker::Behaviour behaviour_;
  std::deque<Machine> machines_;
  std::deque<DiaryWorker> workers_;
  std::deque<DiaryWorker> echoes_;
  std::deque<ScriptedInstance> instances_;
  std::deque<DiaryCaller> callers_;
  // For each end of a link.
  std::multimap<int64_t, std::shared_ptr<Pipe>> pipes_;
  std::map<int64_t, Millis> isolated_until_;
  std::map<std::string, std::vector<Sent>> sent_;
  int last_call_ = 0;
};

}  // namespace waybill::simulation
