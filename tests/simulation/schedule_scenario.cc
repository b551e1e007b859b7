#include "tests/simulation/schedule_scenario.h"

#include <deque>
#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/schedule_headers.h"
#include "rpc/wire/status.h"
#include "tests/simulation/client.h"
#include "waybill/storage.pb.h"

namespace waybill::simulation {
namespace {

using admin::ScheduleSettings;

constexpr Millis kCronMinute = 60'000;
constexpr Millis kScheduleFaultTime = 4 * kCronMinute;
constexpr Millis kTickInterval = 3000;

// What the receivers have seen of one schedule.
struct SeenRuns {
  // Due times by id.
  std::map<std::string, std::string> due;
  std::set<std::string> unanswered;
  std::set<std::string> failed;
};
using SeenBySchedule = std::map<std::string, SeenRuns>;

class JobWorker final : public Client {
 public:
  JobWorker(World& world, Model& model, Machine& machine, SeenBySchedule& seen, std::function<void()> on_run)
      : Client(world, model, machine, "Job"), seen_(seen), on_run_(std::move(on_run)) {}

  void Pause(const std::string& schedule) {
    wire::Frame frame;
    admin::ScheduleChange& change = *frame.add_questions()->mutable_request()->mutable_change_schedule();
    change.set_name(schedule);
    change.set_action(admin::ScheduleChange::PAUSE);
    Send(frame);
  }

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override {
    wire::Frame frame;
    frame.mutable_credit()->set_window(8);
    frame.add_questions()->mutable_offer()->set_takes_anything(true);
    Send(frame);
  }

  void OnFrame(const wire::Frame& frame) override {
    for (const wire::Delivery& delivery : frame.deliveries()) Handle(delivery.token(), delivery.messages(0));
  }

  void Handle(uint64_t token, const wire::Message& run) {
    const std::string& name = run.headers(0).value();
    const std::string id = wire::IdText(run.id());
    SeenRuns& seen = seen_[name];
    if (seen.due.emplace(id, run.headers(1).value()).second) {
      if (!seen.unanswered.empty()) model().Violation("two runs of " + name + " overlap");
      seen.unanswered.insert(id);
      if (world().Chance(10)) seen.failed.insert(id);
      on_run_();
    }
    wire::Frame answer;
    wire::Outcome& outcome = *answer.add_outcomes();
    outcome.set_token(token);
    if (seen.failed.contains(id)) {
      outcome.set_verdict(wire::Outcome::FAIL);
      *outcome.mutable_error() = wire::Encode(absl::InvalidArgumentError("a bad run"), wire::RAN);
    }
    const bool is_slow = world().now() < kScheduleFaultTime && world().Chance(10);
    world().In(is_slow ? world().Between(0, 5000) : world().Latency(),
               [this, &seen, id, answer, delivered_on = connection_number()] {
                 if (!connected() || connection_number() != delivered_on) return;
                 seen.unanswered.erase(id);
                 Send(answer);
               });
  }

  SeenBySchedule& seen_;
  const std::function<void()> on_run_;
};

core::Settings ScheduleNodeSettings(const std::string& node) {
  core::Settings settings{.node = node, .disk_reserve_bytes = core::kMiB, .history_bytes = 20'000};
  settings.nodes.resize(2);
  settings.nodes[0].set_name("n0");
  settings.nodes[0].add_links("n1");
  settings.nodes[1].set_name("n1");
  settings.nodes[1].set_address("1");
  admin::ApplicationSettings& job = settings.applications.emplace_back();
  job.set_name("Job");
  job.add_nodes("n*");
  job.set_max_messages(3);
  const auto add = [&](const char* name, const char* to, Millis every, ScheduleSettings::Overlap overlap,
                       ScheduleSettings::CatchUp catch_up) {
    ScheduleSettings& schedule = settings.schedules.emplace_back();
    schedule.set_name(name);
    schedule.set_node("n0");
    schedule.set_to(to);
    every == 0 ? schedule.set_cron("* * * * *") : schedule.set_every_ms(every);
    schedule.set_overlap(overlap);
    schedule.set_catch_up(catch_up);
  };
  add("tick", "Job@n0", kTickInterval, ScheduleSettings::QUEUE, ScheduleSettings::ALL);
  add("skipper", "Job@n1", 2000, ScheduleSettings::SKIP, ScheduleSettings::LAST);
  add("cron-all", "Job@n1", 0, ScheduleSettings::QUEUE, ScheduleSettings::ALL);
  add("cron-last", "Job@n0", 0, ScheduleSettings::SKIP, ScheduleSettings::LAST);
  return settings;
}

class ScheduleScenario {
 public:
  ScheduleScenario(uint64_t seed, PlantedFault planted) : world_(seed), model_(world_, /*narrate=*/false) {
    for (const char* node : {"n0", "n1"}) {
      Machine::Options options{.settings = ScheduleNodeSettings(node), .planted = planted};
      if (small_disks_) options.disk_bytes = 2 * core::kMiB;
      Machine& machine = machines_.emplace_back(
          world_, model_, std::move(options), [this](const std::string&, const std::shared_ptr<Pipe>& pipe) {
            return machines_[1].Accept(pipe);
          });
      machine.Start();
      // Crashes at random times would seldom meet a firing.
      workers_.emplace_back(world_, model_, machine, seen_, [this] {
        if (world_.now() < kScheduleFaultTime && world_.Chance(5))
          world_.In(world_.Between(0, 3), [this] { Crash(machines_[0]); });
      });
    }
  }

  ScheduleReport Run() {
    for (int i = 0; i < 60; ++i)
      world_.In(world_.Between(2000, kScheduleFaultTime), [this] { InjectFault(); });
    world_.RunFor(kScheduleFaultTime + 20'000);
    machines_[0].SetWallOffset(FinalOffset());
    world_.RunFor(2 * kCronMinute);
    for (const ScheduleSettings& schedule : machines_[0].settings().schedules)
      workers_[0].Pause(schedule.name());
    const Millis paused_at = world_.now();
    world_.RunFor(kCronMinute);
    ScheduleReport result;
    for (const ScheduleSettings& schedule : machines_[0].settings().schedules)
      CheckRuns(schedule, result.counts);
    CheckNoneIsLeftOut(paused_at);
    result.report = model_.report();
    return result;
  }

 private:
  Millis FinalOffset() const { return clock_steps_ ? 5 * kCronMinute : 0; }

  void Crash(Machine& machine) {
    if (!machine.is_up()) return;
    ++model_.report().crashes;
    machine.Crash();
    const Millis down = world_.Between(1, world_.Chance(20) ? 10'000 : 500);
    if (&machine == &machines_.front()) downtime_ += kTickInterval + down;
    world_.In(down, [&machine] { machine.Start(); });
  }

  void InjectFault() {
    Machine& machine = machines_[world_.Chance(70) ? 0 : 1];
    Pipe* pipe = machine.AnyPipe();
    const int64_t fault = world_.Between(0, 7);
    if (fault == 0) Crash(machine);
    if (fault == 1 && pipe != nullptr) pipe->Cut();
    if (fault == 2 && pipe != nullptr) pipe->GoSilent();
    if (fault == 3) machine.disk().FailNextCommit();
    if (fault == 4) machine.StallDisk(world_.Between(1, 3000));
    if (fault == 5) machine.Reload(machine.settings());
    if (fault == 6 && clock_steps_) machine.SetWallOffset(world_.Between(-5 * kCronMinute, 5 * kCronMinute));
    if (fault == 7 && small_disks_) {
      machine.disk().LeaveFree(core::kMiB * world_.Between(3, 7) / 8);
      world_.In(world_.Between(1000, 10'000), [&machine] { machine.disk().ReleaseForeignFiles(); });
    }
  }

  void CheckRuns(const ScheduleSettings& schedule, admin::ScheduleCounts& totals) {
    const std::string& name = schedule.name();
    const SeenRuns& seen = seen_[name];
    storage::ScheduleProgress progress;
    progress.ParseFromString(machines_[0]
                                 .disk()
                                 .Get(records::Prefix(records::Kind::kScheduleProgress, name))
                                 .value()
                                 .value_or(""));
    const admin::ScheduleCounts& counts = progress.counts();
    if (counts.started() != seen.due.size())
      model_.Violation(
          absl::StrCat(name, " counts ", counts.started(), " runs, and ", seen.due.size(), " ran"));
    if (schedule.overlap() == ScheduleSettings::SKIP && counts.failed() != seen.failed.size())
      model_.Violation(name + " has miscounted its failures");
    if (schedule.catch_up() == ScheduleSettings::ALL && counts.missed() + counts.skipped() > 0)
      model_.Violation(name + " has left firings out");
    std::set<std::string> times;
    for (const auto& [id, time] : seen.due) {
      if (!times.insert(time).second) model_.Violation(absl::StrCat(name, " fired twice for ", time));
    }
    totals.set_started(totals.started() + counts.started());
    totals.set_failed(totals.failed() + counts.failed());
    totals.set_skipped(totals.skipped() + counts.skipped());
    totals.set_missed(totals.missed() + counts.missed());
  }

  // Steps of the clock while the node is down count as downtime, which gives an interval more firings.
  // A step back hides that downtime.
  void CheckNoneIsLeftOut(Millis paused_at) {
    constexpr Millis kMargin = 1000;
    const auto ticks = static_cast<Millis>(seen_["tick"].due.size());
    if (ticks < (paused_at - kMargin - (clock_steps_ ? downtime_ : 0)) / kTickInterval ||
        (!clock_steps_ && ticks > paused_at / kTickInterval))
      model_.Violation(absl::StrCat("tick fired ", ticks, " times in ", paused_at, " ms"));
    std::set<std::string> times;
    for (const auto& [id, time] : seen_["cron-all"].due) times.insert(time);
    const Millis end = kEpoch + paused_at + FinalOffset() - kMargin;
    for (Millis time = ((kEpoch / kCronMinute) + 1) * kCronMinute; time < end; time += kCronMinute) {
      if (!times.contains(wire::ScheduleTimeText(time)))
        model_.Violation("cron-all never fired for " + wire::ScheduleTimeText(time));
    }
  }

  World world_;
  Model model_;
  const bool clock_steps_ = world_.Chance(60);
  const bool small_disks_ = world_.Chance(40);
  // Of the node that fires, each time from its last commit at the earliest.
  Millis downtime_ = 0;
  SeenBySchedule seen_;
  std::deque<Machine> machines_;
  std::deque<JobWorker> workers_;
};

}  // namespace

ScheduleReport SimulateSchedules(uint64_t seed, PlantedFault planted) {
  return ScheduleScenario(seed, planted).Run();
}

}  // namespace waybill::simulation
