#include "broker/core/schedules/schedules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/calendar/schedule_checks.h"
#include "broker/core/schedules/run_log.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using admin::ScheduleRun;
using admin::ScheduleSettings;

// A visit is one unit of work, and so are a firing and each 4 KiB of its payload.
constexpr int64_t kScheduleWorkPerCommit = 1024;
constexpr int64_t kPayloadBytesPerWork = 4096;
constexpr size_t kMostFiringsCaughtUp = 1000;
// A firing that is decided later than this has been missed.
constexpr Millis kFiringGrace = 60'000;
constexpr Millis kDefaultOverlapLimit = Millis{24} * 3600 * 1000;
constexpr Millis kFirstFiringRetry = 1000;
constexpr uint32_t kMostFiringRetryDoublings = 4;

bool HaveSameTimes(const ScheduleSettings& a, const ScheduleSettings& b) {
  return a.cron() == b.cron() && a.zone() == b.zone() && a.every_ms() == b.every_ms();
}

bool HasTimesInRange(const storage::ScheduleProgress& progress) {
  constexpr Millis kLatest = 100 * wire::kMaxSpanMs;
  return std::ranges::all_of(
      std::initializer_list<Millis>{progress.decided_until_ms(), progress.last_sent_steady_ms(),
                                    progress.wall_offset_ms(), progress.missed_after_ms(),
                                    progress.missed_before_ms(), progress.early_from_ms(),
                                    progress.early_until_ms()},
      [](Millis time) { return time > -kLatest && time < kLatest; });
}

std::string MissingZoneAlarm(const std::string& zone) {
  return "the time zone " + wire::Quoted(zone) + " cannot be read; its schedules wait until it can";
}

}  // namespace

Schedules::Schedules(const Deps& deps, records::SavedSchedules saved, uint64_t seed)
    : Task(deps.scheduler), deps_(deps), sender_({deps.settings, deps.now, deps.catalog, deps.router}, seed) {
  deps.router.SetRunEndHandler([this](const wire::Message& continuation) { OnRunEnded(continuation); });
  for (auto& [name, schedule] : saved) Restore(name, std::move(schedule));
  ApplyFile();
}

void Schedules::Restore(const std::string& name, records::SavedSchedule saved) {
  LoadedSchedule schedule;
  if (!schedule.record.ParseFromString(saved.record) || schedule.name() != name ||
      !calendar::CheckSchedule(schedule.settings()).ok()) {
    deps_.effects.Erase(records::Prefix(records::Kind::kSchedule, name));
    deps_.effects.Erase(records::Prefix(records::Kind::kScheduleProgress, name));
    return deps_.alarms.Raise("the record of schedule " + wire::Quoted(name) +
                              " is damaged; add it again, unless it is in the configuration file");
  }
  if (!saved.progress.empty() && schedule.progress.ParseFromString(saved.progress) &&
      HasTimesInRange(schedule.progress)) {
    table_.Restore(schedule, std::move(saved));
  } else {
    deps_.alarms.Raise("the progress of schedule " + wire::Quoted(name) + " is lost; it goes on from now");
    schedule.progress.Clear();
    StartFromNow(schedule.settings(), deps_.now, /*was_cron=*/false, schedule.progress);
    table_.Put(schedule);
  }
  zones_.Find(schedule.settings().zone());
  Wake(name);
}

void Schedules::ApplyFile() {
  std::set<std::string> declared;
  for (const ScheduleSettings& settings : deps_.settings.schedules) {
    if (!settings.node().empty() && !wire::NodeMatches(settings.node(), deps_.settings.node)) continue;
    declared.insert(settings.name());
    storage::Schedule record;
    *record.mutable_settings() = settings;
    record.set_from_file(true);
    Put(std::move(record));
  }
  std::vector<std::string> gone;
  for (const auto& [name, row] : table_.rows()) {
    if (row.from_file && !declared.contains(name)) gone.push_back(name);
  }
  for (const std::string& name : gone) {
    deps_.effects.Log(Severity::kInfo, "removed schedule \"" + name + "\", which the file no longer has");
    table_.Erase(name);
  }
}

void Schedules::OnSettingsChanged() {
  zones_.ForgetFailures();
  ApplyFile();
  for (const auto& [name, row] : table_.rows()) {
    if (!row.problem.empty()) Wake(name);
  }
}

void Schedules::OnClockSteppedBack() {
  for (const auto& [name, row] : table_.rows()) {
    if (row.timer.on_wall) Wake(name);
  }
}

admin::ScheduleTotals Schedules::Totals() const {
  admin::ScheduleTotals totals = table_.totals();
  *totals.mutable_counts() = counts_;
  return totals;
}

void Schedules::Wake(const std::string& name) {
  table_.SetTimer(name, {.on_wall = false, .time = deps_.now.steady});
  Schedule();
}

void Schedules::Put(storage::Schedule record) {
  const auto old = table_.rows().find(record.settings().name());
  const bool exists = old != table_.rows().end();
  if (exists && old->second.record == ScheduleTable::Encode(record)) return;
  LoadedSchedule schedule = exists ? ScheduleTable::Load(old->second) : LoadedSchedule();
  if (!exists || !HaveSameTimes(schedule.settings(), record.settings()))
    StartFromNow(record.settings(), deps_.now, !schedule.settings().cron().empty(), schedule.progress);
  schedule.record = std::move(record);
  table_.Put(schedule);
  table_.SetProblem(schedule.name(), "");
  zones_.Find(schedule.settings().zone());
  Wake(schedule.name());
}

void Schedules::SetPaused(const std::string& name, bool paused) {
  LoadedSchedule schedule = table_.Load(name);
  if (schedule.progress.paused() == paused) return;
  schedule.progress.set_paused(paused);
  if (!paused)
    StartFromNow(schedule.settings(), deps_.now, !schedule.settings().cron().empty(), schedule.progress);
  table_.SaveProgress(schedule);
  table_.SetProblem(name, "");
  Wake(name);
}

const ScheduleRun* Schedules::BlockingRun(const LoadedSchedule& schedule) const {
  const Millis limit = schedule.settings().overlap_limit_ms();
  const Millis waited = deps_.now.steady - schedule.progress.last_sent_steady_ms();
  if (schedule.settings().overlap() != ScheduleSettings::SKIP ||
      waited >= (limit > 0 ? limit : kDefaultOverlapLimit))
    return nullptr;
  return run_log::FindOpen(schedule.progress);
}

absl::Status Schedules::RunNow(const std::string& name, bool force) {
  LoadedSchedule schedule = table_.Load(name);
  const ScheduleRun* open = BlockingRun(schedule);
  if (open == nullptr) open = run_log::FindOpen(schedule.progress, /*only_manual=*/true);
  if (open != nullptr && !force) {
    return absl::FailedPreconditionError(absl::StrCat("run ", wire::IdText(open->id()), " of schedule \"",
                                                      name,
                                                      "\" has not ended; wait for it, or force another"));
  }
  absl::StatusOr<ScheduleRun> run = sender_.Send(schedule.record, deps_.now.wall);
  if (!run.ok()) return run.status();
  run->set_manual(true);
  run_log::AddStarted(*std::move(run), deps_.now, schedule.progress, counts_);
  table_.SaveProgress(schedule);
  return absl::OkStatus();
}

void Schedules::Step(Wakeup& wakeup) {
  if (waits_for_store_) return;
  for (work_left_ = kScheduleWorkPerCommit; work_left_ > 0; --work_left_) {
    const std::string name = table_.NextDue(deps_.now);
    if (name.empty()) return table_.AddTimersTo(wakeup);
    Visit(name);
  }
  waits_for_store_ = true;
  deps_.effects.AfterReads(lifetime(), [this] {
    waits_for_store_ = false;
    Schedule();
  });
}

void Schedules::Visit(const std::string& name) {
  LoadedSchedule schedule = table_.Load(name);
  if (schedule.progress.paused()) return table_.SetTimer(name, {});
  const std::string& zone_name = schedule.settings().zone();
  const bool had_problem = !table_.rows().at(name).problem.empty();
  if (had_problem && deps_.now.steady - zones_tried_at_ >= kFirstFiringRetry) {
    zones_tried_at_ = deps_.now.steady;
    zones_.ForgetFailures();
  }
  const std::optional<absl::StatusOr<absl::TimeZone>> zone = zones_.Find(zone_name);
  if (!zone) {
    // Its timer stays due, so it is visited again after the read.
    work_left_ = 0;
    return;
  }
  if (!zone->ok()) {
    deps_.alarms.Raise(MissingZoneAlarm(zone_name));
    return RetryLater(name, zone->status());
  }
  if (had_problem) deps_.alarms.Clear(MissingZoneAlarm(zone_name));
  if (FollowClocks(schedule.settings(), deps_.now, schedule.progress)) table_.SaveProgress(schedule);
  const absl::StatusOr<Timetable> timetable = Timetable::Of(schedule.settings(), **zone, schedule.progress);
  const absl::Status decided = timetable.ok() ? DecideDue(schedule, *timetable) : timetable.status();
  if (!decided.ok()) return RetryLater(name, decided);
  table_.SetProblem(name, "");
  table_.SetTimer(name, {.on_wall = !timetable->is_interval(), .time = timetable->FirstUndecided()});
}

bool Schedules::IsLate(const Timetable& timetable, Millis time) const {
  // The wall clock may have stepped since the start.
  const Millis uptime = deps_.now.steady - started_.steady;
  return timetable.TimeOf(deps_.now) - time > std::min(uptime, kFiringGrace);
}

absl::Status Schedules::DecideDue(LoadedSchedule& schedule, const Timetable& timetable) {
  const Millis now = timetable.TimeOf(deps_.now);
  if (timetable.FirstUndecided() > now) return absl::OkStatus();
  if (!deps_.disk.AllowsGrowth(0)) return absl::ResourceExhaustedError("the broker's disk is nearly full");
  const ScheduleSettings::CatchUp catch_up = schedule.settings().catch_up();
  const std::vector<Millis> due =
      timetable.LastUndecided(now, catch_up == ScheduleSettings::ALL ? kMostFiringsCaughtUp : 1);
  const bool is_late = IsLate(timetable, due.front());
  if (catch_up == ScheduleSettings::NONE && is_late) {
    RecordMissed(schedule, timetable, due.back() + 1);
    schedule.progress.set_decided_until_ms(due.back());
    table_.SaveProgress(schedule);
    return absl::OkStatus();
  }
  // Otherwise the first run that catches up would make all the others be skipped.
  const bool may_skip = catch_up != ScheduleSettings::ALL || (due.size() == 1 && !is_late);
  absl::Status status;
  for (const Millis time : due) {
    status = Decide(schedule, timetable, time, may_skip);
    work_left_ -= 1 + (static_cast<int64_t>(schedule.record.ByteSizeLong()) / kPayloadBytesPerWork);
    if (!status.ok() || work_left_ <= 0) break;
  }
  if (schedule.progress.decided_until_ms() < due.front()) return status;
  table_.SaveProgress(schedule);
  // A queue that takes a few runs at a time must be tried again soon, or the schedule would never catch up.
  table_.SetProblem(schedule.name(), "");
  return status;
}

// Runs or skips the firing at `time`. Any undecided ones before it are missed. An error changes nothing.
absl::Status Schedules::Decide(LoadedSchedule& schedule, const Timetable& timetable, Millis time,
                               bool may_skip) {
  if (may_skip && BlockingRun(schedule) != nullptr) {
    RecordMissed(schedule, timetable, time);
    run_log::AddOmitted(ScheduleRun::SKIPPED, timetable.ToWall(time), 1, schedule.progress, counts_);
  } else {
    absl::StatusOr<ScheduleRun> run = sender_.Send(schedule.record, timetable.ToWall(time));
    if (!run.ok()) return run.status();
    RecordMissed(schedule, timetable, time);
    run_log::AddStarted(*std::move(run), deps_.now, schedule.progress, counts_);
  }
  schedule.progress.set_decided_until_ms(time);
  return absl::OkStatus();
}

// Notes the undecided firings before `end`, if there are any.
void Schedules::RecordMissed(LoadedSchedule& schedule, const Timetable& timetable, Millis end) {
  const uint64_t count = timetable.CountUndecided(end);
  if (count == 0) return;
  storage::ScheduleProgress& progress = schedule.progress;
  run_log::AddOmitted(ScheduleRun::MISSED, timetable.ToWall(timetable.FirstUndecided()), count, progress,
                      counts_);
  run_log_.Warn(
      absl::StrCat("schedule \"", schedule.name(), "\" has missed firings, which `catch_up` leaves out"));
  if (timetable.is_interval()) return;
  progress.set_missed_after_ms(progress.decided_until_ms());
  progress.set_missed_before_ms(end);
}

void Schedules::RetryLater(const std::string& name, const absl::Status& why) {
  const ScheduleTable::Row& row = table_.rows().at(name);
  if (row.problem != why.message())
    problem_log_.Warn(absl::StrCat("schedule \"", name, "\" cannot fire, and keeps trying: ", why.message()));
  const Millis pause = kFirstFiringRetry << std::min(row.tries, kMostFiringRetryDoublings);
  table_.SetProblem(name, std::string(why.message()));
  table_.SetTimer(name, {.on_wall = false, .time = deps_.now.steady + pause});
}

void Schedules::OnRunEnded(const wire::Message& continuation) {
  const auto row = table_.rows().find(continuation.key());
  if (row == table_.rows().end()) return;
  LoadedSchedule schedule = ScheduleTable::Load(row->second);
  const wire::Id& id = continuation.parent();
  const wire::Status& error = continuation.request_status();
  if (!run_log::AddEnd(id, error, deps_.now.wall, schedule.progress, counts_)) {
    if (error.code() == 0 || !sender_.HasSent(schedule.record, id)) return;
    run_log::CountFailure(schedule.progress, counts_);
  }
  table_.SaveProgress(schedule);
  if (error.code() == 0) return;
  run_log_.Warn(absl::StrCat("run ", wire::IdText(id), " of schedule \"", schedule.name(),
                             "\" has failed: ", wire::Quoted(error.message())));
}

}  // namespace waybill::core
