#include "tests/simulation/workflow_scenario.h"

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/workflow_clients.h"
#include "waybill/partition.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::simulation {
namespace {

constexpr Millis kFlowFaultTime = 20'000;
constexpr Millis kFlowDrainTime = 150'000;
constexpr int kFlowKeys = 12;
constexpr uint32_t kFlowPartitions = 3;

core::Settings FlowNodeSettings(const std::string& node, bool is_partitioned) {
  core::Settings settings{.node = node, .disk_reserve_bytes = core::kMiB};
  settings.keep_early_signals = absl::Minutes(2);
  settings.nodes.resize(2);
  settings.nodes[0].set_name("n0");
  settings.nodes[0].add_links("n1");
  settings.nodes[1].set_name("n1");
  settings.nodes[1].set_address("1");
  for (const char* name : {kFlow, kFlowService, kLedger}) {
    admin::ApplicationSettings& application = settings.applications.emplace_back();
    application.set_name(name);
    application.mutable_retry()->set_attempts(8);
    application.mutable_retry()->set_first_ms(20);
    application.mutable_retry()->set_max_ms(100);
  }
  if (is_partitioned) {
    settings.applications[0].set_partitions(kFlowPartitions);
    for (const char* owner : {"n0", "n1"}) settings.applications[0].add_nodes(owner);
  }
  admin::RouteSettings& route = settings.routes.emplace_back();
  route.set_name("either");
  route.add_match()->set_to_application(kFlowService);
  route.set_distribution(admin::RouteSettings::RANDOM);
  for (const char* address : {"@n0", "@n1"}) route.add_to()->set_address(address);
  return settings;
}

class WorkflowScenario {
 public:
  WorkflowScenario(uint64_t seed, WorkflowCounts& counts, PlantedFault planted, bool is_partitioned = false)
      : world_(seed), model_(world_, /*narrate=*/false), counts_(counts) {
    for (const char* node : {"n0", "n1"}) {
      Machine::Options options{.settings = FlowNodeSettings(node, is_partitioned), .planted = planted};
      if (small_disks_) options.disk_bytes = 4 * core::kMiB;
      if (world_.Chance(40)) {
        admin::ApplicationSettings& flow = options.settings.applications[0];
        flow.set_hold_key_on_dead_letter(true);
        flow.add_methods()->set_name(kFlowMethod);
        flow.mutable_methods(0)->set_rate("2/s");
      }
      if (world_.Chance(30)) options.settings.cache_bytes = 4096;
      Machine& machine = machines_.emplace_back(
          world_, model_, std::move(options), [this](const std::string&, const std::shared_ptr<Pipe>& pipe) {
            return machines_[1].Accept(pipe);
          });
      machine.Start();
      for (int64_t i = world_.Between(1, 2); i > 0; --i)
        workers_.emplace_back(world_, model_, machine, counts);
      services_.emplace_back(world_, model_, machine, counts);
      starters_.emplace_back(world_, model_, machine);
      operators_.emplace_back(world_, model_, machine, counts);
    }
  }

  Report Run() {
    for (int i = 0; i < kFlowKeys; ++i)
      world_.In(world_.Between(1000, kFlowFaultTime), [this, i] { Start(i); });
    for (int i = 0; i < 40; ++i) world_.In(world_.Between(1000, kFlowFaultTime), [this] { InjectFault(); });
    for (Millis time = 0; time < kFlowDrainTime;
         time += world_.Between(100, time < kFlowFaultTime ? 1500 : 5000)) {
      for (FlowOperator& admin : operators_) world_.In(time, [&admin] { admin.LookAtRuns(); });
    }
    world_.RunFor(kFlowFaultTime + 15'000);
    for (FlowWorker& worker : workers_) worker.Deploy(FlowWorker::Fault::kNone);
    // A run whose signal was refused waits for its deadline.
    world_.RunFor(kFlowDrainTime + 600'000);
    for (Machine& machine : machines_) {
      for (const wire::Message& entry :
           MessagesUnder(machine.disk(), records::Prefix(records::Kind::kSegment, kLedger))) {
        if (++ledger_[entry.payload()] > 1) model_.Violation(entry.payload() + " has happened twice");
      }
    }
    for (const Started& started : started_) CheckResults(started);
    for (Machine& machine : machines_) CheckEndedRuns(machine);
    CheckDisks(/*all_lapsed=*/false);
    LetAllLapse();
    CheckDisks(/*all_lapsed=*/true);
    return model_.report();
  }

  Report RunWithMoves() {
    for (int i = 0; i < 60; ++i) {
      world_.In(world_.Between(1000, kFlowFaultTime + 5000), [this] {
        const auto partition = static_cast<uint32_t>(world_.Between(0, kFlowPartitions - 1));
        const std::string& to = machines_[world_.Between(0, 1)].name();
        operators_[world_.Between(0, 1)].MovePartition(partition, to);
      });
    }
    Report report = Run();
    storage::PartitionedApplication record;
    record.ParseFromString(
        machines_[0].disk().Get(records::Prefix(records::Kind::kPartitions, kFlow)).value().value_or(""));
    for (const storage::Partition& partition : record.partitions())
      counts_.moves += static_cast<int>(partition.epoch()) - 1;
    return report;
  }

 private:
  struct Started {
    std::string key;
    size_t site = 0;
    wire::Id first{};
    wire::Id same{};
    wire::Id other{};
  };

  // The last signal comes after all three starts, so the run is open for each.
  void Start(int number) {
    const bool is_doomed = world_.Chance(40);
    Started& started = started_.emplace_back(
        Started{absl::StrCat(is_doomed ? "x" : "k", number), static_cast<size_t>(world_.Between(0, 1))});
    const std::string input =
        absl::StrCat(world_.Chance(30) ? "r" : "", world_.Chance(60) ? "c" : "", is_doomed ? "x" : "");
    FlowStarter& starter = starters_[started.site];
    const int64_t early_signals = world_.Between(0, 2);
    Millis time = 0;
    const auto then = [&](std::function<void()> call) {
      world_.In(time += world_.Chance(50) ? 0 : world_.Between(0, 700), std::move(call));
    };
    for (int signal = 0; signal < 3; ++signal) {
      if (signal == early_signals) {
        then([&, input] { started.first = starter.Call(kFlowMethod, started.key, input); });
        then([&, input] { started.same = starter.Call(kFlowMethod, started.key, input); });
        then([&, input] { started.other = starter.Call(kFlowMethod, started.key, input + "?"); });
      }
      then([&, signal] { starter.Call(kFlowSignal, started.key, absl::StrCat(signal)); });
    }
  }

  void InjectFault() {
    Machine& machine = machines_[world_.Chance(70) ? 0 : 1];
    FlowWorker& worker = workers_[world_.Between(0, std::ssize(workers_) - 1)];
    Pipe* pipe = machine.AnyPipe();
    const int64_t fault = world_.Between(0, 9);
    if (fault == 0 && machine.is_up()) {
      ++model_.report().crashes;
      machine.Crash();
      world_.In(world_.Between(1, world_.Chance(20) ? 3000 : 300), [&machine] { machine.Start(); });
    }
    if (fault == 1 && pipe != nullptr) pipe->Cut();
    if (fault == 2 && pipe != nullptr) pipe->GoSilent();
    if (fault == 3) machine.disk().FailNextCommit();
    if (fault == 4) machine.StallDisk(world_.Between(1, 1000));
    if (fault == 5) machine.SetWallOffset(world_.Between(-3000, 3000));
    if (fault == 6) worker.Deploy(FlowWorker::Fault::kNone);
    if (fault == 7)
      worker.Deploy(world_.Chance(60) ? FlowWorker::Fault::kMismatch : FlowWorker::Fault::kFailsResults);
    if (fault == 8 && small_disks_) {
      machine.disk().LeaveFree(core::kMiB * world_.Between(3, 7) / 8);
      world_.In(world_.Between(500, 3000), [&machine] { machine.disk().ReleaseForeignFiles(); });
    }
  }

  // The reply, or the error's code.
  std::string ResultOf(const Started& started, const wire::Id& call) {
    storage::Retained kept;
    kept.ParseFromString(machines_[started.site].disk().Get(records::ResultKey(call)).value().value_or(""));
    if (!kept.has_result()) return "nothing";
    const wire::Result& result = kept.result();
    return result.has_error() ? absl::StatusCodeToString(static_cast<absl::StatusCode>(result.error().code()))
                              : result.payload();
  }

  void CheckResults(const Started& started) {
    if (starters_[started.site].WasRefused(started.key)) return;
    const std::string results =
        absl::StrCat(ResultOf(started, started.first), " ", ResultOf(started, started.same), " ",
                     ResultOf(started, started.other));
    const bool is_right = started.key.starts_with('x')
                              ? results == "CANCELLED CANCELLED CANCELLED" ||
                                    results == "CANCELLED CANCELLED ALREADY_EXISTS" ||
                                    results == "CANCELLED ALREADY_EXISTS CANCELLED"
                              : results == "012 012 ALREADY_EXISTS";
    if (!is_right) model_.Violation(absl::StrCat("the starts of ", started.key, " gave ", results));
  }

  void CheckEndedRuns(Machine& machine) {
    records::Reader reader(machine.disk());
    for (const auto& stored :
         reader.GetPage<storage::Retained>(records::Range::Under(records::Prefix(records::Kind::kEndedRun)))
             .items) {
      const wire::RunReport& run = reader.Peek(stored)->ended_run();
      const bool is_child = records::UserKeyOf(stored.key()).starts_with("child");
      counts_.completed += run.state() == wire::RunReport::COMPLETED ? 1 : 0;
      (is_child ? counts_.cancelled_children : counts_.cancelled) +=
          run.state() == wire::RunReport::CANCELLED ? 1 : 0;
      counts_.terminated += run.state() == wire::RunReport::TERMINATED ? 1 : 0;
      counts_.restarted += run.state() == wire::RunReport::RESTARTED ? 1 : 0;
      if (is_child && run.state() == wire::RunReport::FAILED)
        model_.Violation("no cancel has reached a child");
      CheckJournal(run, JournalOn(machine.disk(), run.run(), run.entries() - 1));
    }
  }

  void CheckJournal(const wire::RunReport& run, const std::vector<wire::JournalEntry>& journal) {
    const std::string name = absl::StrCat("run ", run.run());
    if (!WorkflowProgram(run.run()).Replay(0, journal))
      return model_.Violation(name + " has a journal that its code would not write");
    const bool ended_itself =
        run.state() != wire::RunReport::TERMINATED && run.state() != wire::RunReport::RESTARTED;
    if (ledger_.contains(absl::StrCat("end ", run.run())) != ended_itself)
      model_.Violation(name + " has not committed its last send with its end");
    for (const wire::JournalEntry& entry : journal) {
      if (entry.kind() != wire::JournalEntry::RESULT || entry.has_error()) continue;
      const wire::JournalEntry& command = journal[entry.step()];
      if (command.address() == kFlowService && !ledger_.contains("call " + wire::IdText(command.message())))
        model_.Violation(name + " has the reply of a call that did not commit");
    }
  }

  void LetAllLapse() {
    for (Machine& machine : machines_) {
      core::Settings settings = machine.settings();
      settings.keep_results = settings.keep_idempotency_keys = settings.keep_history =
          settings.keep_ended_runs = absl::Seconds(1);
      machine.Reload(std::move(settings));
    }
    world_.RunFor(60'000);
  }

  void CheckDisks(bool all_lapsed) {
    for (Machine& machine : machines_) {
      for (const std::string& problem : CheckDiskAtRest(machine.disk(), all_lapsed))
        model_.Violation(machine.name() + " " + problem);
    }
  }

  World world_;
  Model model_;
  WorkflowCounts& counts_;
  const bool small_disks_ = world_.Chance(30);
  std::deque<Machine> machines_;
  std::deque<FlowWorker> workers_;
  std::deque<FlowService> services_;
  std::deque<FlowStarter> starters_;
  std::deque<FlowOperator> operators_;
  std::deque<Started> started_;
  // How often each entry is in the ledgers.
  std::map<std::string, int> ledger_;
};

}  // namespace

Report SimulateWorkflows(uint64_t seed, WorkflowCounts& counts, PlantedFault planted) {
  return WorkflowScenario(seed, counts, planted).Run();
}

Report SimulateMovingWorkflows(uint64_t seed, WorkflowCounts& counts) {
  return WorkflowScenario(seed, counts, PlantedFault::kNone, /*is_partitioned=*/true).RunWithMoves();
}

}  // namespace waybill::simulation
