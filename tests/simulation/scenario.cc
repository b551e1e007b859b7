#include "tests/simulation/scenario.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/workload.h"

namespace waybill::simulation {
namespace {

constexpr Millis kHour = 3'600'000;
// Time for the nodes to learn the network, and for calls and faults.
constexpr Millis kWarmUp = 2000;
constexpr Millis kFaultTime = 12'000;
constexpr int kBursts = 50;
constexpr int kFaults = 45;
constexpr int kDeploys = 20;

enum class Fault : uint8_t {
  kCrash,
  kCutConnection,
  kSilentConnection,
  kWorkerDies,
  kRouterDies,
  kNewCredit,
  kFailedCommit,
  kStalledDisk,
  kPartition,
  kPause,
  kReload,
  kClockStep,
  kFullDisk,
  kStoreLoss,
  kRetryDeadLetters,
  kPurge,
  kPeek,
};

class Scenario {
 public:
  Scenario(uint64_t seed, PlantedFault planted, bool narrate)
      : world_(seed),
        model_(world_, narrate),
        cluster_(world_, model_, options_, planted),
        workload_(world_, model_, cluster_, options_, planted) {
    model_.allowances() = {.clock_steps = options_.clock_steps,
                           .dead_letters_are_retried = options_.holds_keys,
                           .results_are_dropped = options_.few_results,
                           .handlers_keep_no_state = options_.stateless};
  }

  Report Run() {
    DeployEverywhere(Worker::Release::kNew);
    world_.RunFor(kWarmUp);
    RunWithFaults();
    DeployEverywhere(Worker::Release::kNew);
    Recover();
    if (options_.limits) cluster_.LiftFlowLimits();
    if (options_.flow_control && !options_.small_quotas && !options_.small_disks) RunWithUnequalTenants();
    // A quota or a disk that is full is meant to refuse healthy calls too.
    if (!options_.small_quotas && !options_.small_disks) RunWithBadNeighbours();
    CheckIdle();
    for (Cluster::Site& site : cluster_.sites()) {
      model_.ReadDisk(site.machine.name(), site.machine.disk());
      for (const std::string& problem : CheckDiskAtRest(site.machine.disk(), options_.short_retention))
        model_.Violation(absl::StrCat(site.machine.name(), " ", problem));
    }
    model_.report().nodes = options_.nodes;
    model_.Check();
    model_.report().fingerprint = world_.fingerprint();
    return model_.report();
  }

 private:
  void RunWithFaults() {
    for (int i = 0; i < kBursts; ++i) {
      world_.In(world_.Between(0, kFaultTime), [this] {
        if (options_.large_messages && world_.Chance(2)) workload_.SendLargeMessages();
        const bool is_backlog = options_.long_backlogs && world_.Chance(4);
        is_backlog ? workload_.SendBacklog() : workload_.SendBurst();
        // Faults at random times would mostly meet an idle network.
        if (world_.Chance(40)) world_.In(world_.Between(0, 12), [this] { InjectFault(); });
      });
    }
    for (int i = 0; i < kFaults; ++i) world_.In(world_.Between(0, kFaultTime), [this] { InjectFault(); });
    for (int i = 0; options_.deploys && i < kDeploys; ++i)
      world_.In(world_.Between(0, kFaultTime), [this] { DeployOne(); });
    world_.RunFor(kFaultTime + 20);
  }

  void DeployEverywhere(Worker::Release release) {
    if (!options_.deploys) return;
    for (Cluster::Site& site : cluster_.sites()) {
      for (Worker& worker : site.workers) worker.Deploy(release);
    }
  }

  void DeployOne() {
    Cluster::Site& site = cluster_.AnySite();
    model_.Note("a deploy at " + site.machine.name());
    site.workers[world_.Between(0, std::ssize(site.workers) - 1)].Deploy(
        world_.Chance(50) ? Worker::Release::kOld : Worker::Release::kNew);
  }

  void InjectFault() {
    Cluster::Site& site = cluster_.AnySite();
    Machine& machine = site.machine;
    const auto fault =
        static_cast<Fault>(std::max<int64_t>(0, world_.Between(-1, static_cast<int>(Fault::kPeek))));
    model_.Note(absl::StrCat("fault ", static_cast<int>(fault), " at ", machine.name()));
    Pipe* pipe = machine.AnyPipe();
    Worker& worker = site.workers[world_.Between(0, std::ssize(site.workers) - 1)];
    if (fault == Fault::kCrash) Crash(machine);
    if (fault == Fault::kCutConnection && pipe != nullptr) pipe->Cut();
    if (fault == Fault::kSilentConnection && pipe != nullptr) pipe->GoSilent();
    if (fault == Fault::kWorkerDies) worker.Restart();
    if (fault == Fault::kRouterDies) site.router.Restart();
    if (fault == Fault::kNewCredit) worker.ChangeCredit();
    if (fault == Fault::kFailedCommit) machine.disk().FailNextCommit();
    if (fault == Fault::kStalledDisk) machine.StallDisk(world_.Between(1, 500));
    if (fault == Fault::kPartition) cluster_.Partition();
    if (fault == Fault::kPause) Pause(site);
    if (fault == Fault::kReload) cluster_.Reconfigure(site);
    if (fault == Fault::kClockStep && options_.clock_steps)
      machine.SetWallOffset(kHour * world_.Between(-1, 1));
    if (fault == Fault::kFullDisk && options_.small_disks) FillDisk(machine);
    if (fault == Fault::kStoreLoss && options_.store_losses && world_.now() < kWarmUp + (kFaultTime / 2))
      LoseStore(machine);
    if (fault == Fault::kRetryDeadLetters && options_.holds_keys) site.admin.RetryDeadLetters();
    if (fault == Fault::kPurge && options_.purges) site.admin.Purge(kWork);
    if (fault == Fault::kPeek) site.admin.Peek();
    if (fault == Fault::kPeek) site.admin.EditDeadLetters();
  }

  void Crash(Machine& machine) {
    ++model_.report().crashes;
    machine.Crash();
    world_.In(world_.Between(1, 500), [&machine] { machine.Start(); });
  }

  void Pause(Cluster::Site& site) {
    site.admin.SetPaused(true);
    world_.In(world_.Between(1, 1000), [&site] { site.admin.SetPaused(false); });
  }

  // The broker learns of it with its next job, so the disk keeps room for what that one writes. During
  // a stall it learns nothing, so the disk then fills no further.
  void FillDisk(Machine& machine) {
    Disk& disk = machine.disk();
    for (int step = 0; step < 8; ++step) {
      const uint64_t floor = Cluster::kDiskReserve * world_.Between(3, 8) / 8;
      world_.In(step * 100, [&machine, &disk, floor] {
        if (machine.is_disk_stalled()) return;
        disk.LeaveFree(std::max(floor, *disk.FreeBytes() - (*disk.FreeBytes() / 4)));
      });
    }
    world_.In(world_.Between(800, 3000), [&disk] { disk.ReleaseForeignFiles(); });
  }

  // A wipe, or a backup that is restored a little later.
  void LoseStore(Machine& machine) {
    world_.In(world_.Between(0, 1500),
              [this, &machine, backup = world_.Chance(50) ? machine.disk().Copy() : store::Batch()] {
                model_.Note("the disk of " + machine.name() + " is replaced");
                model_.OnStoreLost();
                Crash(machine);
                machine.disk().Replace(backup);
              });
  }

  // Each round frees a held key only as far as its next dead letter.
  void Recover() {
    for (int round = 0; round < 15 || (round < 100 && AnyKeyIsHeld()); ++round) {
      for (Cluster::Site& site : cluster_.sites()) {
        if (options_.clock_steps) site.machine.SetWallOffset(2 * kHour);
        site.admin.SetPaused(false);
        if (options_.holds_keys) site.admin.RetryDeadLetters();
      }
      world_.RunFor(3000);
    }
  }

  bool AnyKeyIsHeld() {
    return options_.holds_keys && std::ranges::any_of(cluster_.sites(), [](Cluster::Site& site) {
             return HasBlockedKey(site.machine.disk());
           });
  }

  // The backlog gathers in a paused queue, which may lose its memory in a crash.
  void RunWithUnequalTenants() {
    for (Cluster::Site& one : cluster_.sites()) one.machine.disk().CancelFailure();
    Cluster::Site& site = cluster_.AnySite();
    site.admin.SetPaused(true);
    world_.RunFor(1000);
    workload_.SendUnequalTenants(site);
    world_.RunFor(4000);
    if (world_.Chance(50)) Crash(site.machine);
    // The operator may take 8 s to notice the crash.
    world_.RunFor(10'000);
    site.admin.SetPaused(false);
    world_.RunFor(12'000);
    workload_.CheckFairness();
  }

  void RunWithBadNeighbours() {
    constexpr Millis kDuration = 10'000;
    constexpr Millis kLongestWait = 2500;
    for (Cluster::Site& site : cluster_.sites()) {
      site.machine.disk().CancelFailure();
      for (Worker& worker : site.workers) worker.ChangeCredit(/*least=*/4);
    }
    workload_.StartBadNeighbours(kDuration);
    for (int i = 0; i < 15; ++i)
      world_.In(world_.Between(1200, 4000), [this] { workload_.SendHealthy(kLongestWait); });
    world_.RunFor(2 * kDuration);
    for (Cluster::Site& site : cluster_.sites()) {
      for (const std::string& queue : {absl::StrCat("overflow/", kStuck), std::string(kStuck),
                                       absl::StrCat(kStuck, "@", Cluster::kAbsentNode)})
        site.admin.Purge(queue);
    }
  }

  void CheckIdle() {
    world_.RunFor(options_.short_retention ? 65'000 : 35'000);
    const uint64_t frames = world_.frames();
    world_.RunFor(10'000);
    if (world_.frames() != frames) model_.Violation("the network never falls idle");
  }

  World world_;
  Model model_;
  const RunOptions options_{world_};
  Cluster cluster_;
  Workload workload_;
};

}  // namespace

Report Simulate(uint64_t seed, PlantedFault planted, bool narrate) {
  return Scenario(seed, planted, narrate).Run();
}

}  // namespace waybill::simulation
