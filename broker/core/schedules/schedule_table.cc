#include "broker/core/schedules/schedule_table.h"

#include "absl/strings/str_cat.h"
#include "broker/core/schedules/run_log.h"
#include "broker/storage/records/keys.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace waybill::core {
namespace {

// For each application account, and for all admins together.
constexpr int64_t kMaxSchedulesOfOwner = 200'000;
constexpr int64_t kMaxScheduleBytesOfOwner = int64_t{64} << 20;

}  // namespace

LoadedSchedule ScheduleTable::Load(const Row& row) {
  LoadedSchedule schedule;
  schedule.record.ParseFromString(row.record);
  schedule.progress.ParseFromString(row.progress);
  return schedule;
}

absl::Status ScheduleTable::CheckRoom(const storage::Schedule& record) const {
  const auto used = usage_.find(record.owner());
  Usage usage = used == usage_.end() ? Usage() : used->second;
  const auto replaced = rows_.find(record.settings().name());
  if (replaced == rows_.end()) {
    ++usage.schedules;
  } else {
    usage.bytes -= std::ssize(replaced->second.record);
  }
  usage.bytes += static_cast<int64_t>(record.ByteSizeLong());
  if (usage.schedules <= kMaxSchedulesOfOwner && usage.bytes <= kMaxScheduleBytesOfOwner)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the limit on one node is ", kMaxSchedulesOfOwner, " schedules with ", kMaxScheduleBytesOfOwner,
      " bytes of settings, for each application account and for all admins together"));
}

void ScheduleTable::CountState(const Row& row, int sign) {
  totals_.set_paused(totals_.paused() + (row.paused ? sign : 0));
  totals_.set_failing(totals_.failing() + (row.failing ? sign : 0));
  totals_.set_blocked(totals_.blocked() + (row.problem.empty() ? 0 : sign));
}

void ScheduleTable::CountUsage(const Row& row, int sign) {
  if (row.record.empty()) return;
  Usage& usage = usage_[Load(row).record.owner()];
  usage.schedules += sign;
  usage.bytes += sign * std::ssize(row.record);
  totals_.set_schedules(totals_.schedules() + sign);
}

void ScheduleTable::SetProgress(Row& row, const storage::ScheduleProgress& progress, std::string encoded) {
  CountState(row, -1);
  row.progress = std::move(encoded);
  row.paused = progress.paused();
  row.failing = run_log::IsFailing(progress);
  CountState(row, 1);
}

void ScheduleTable::Restore(const LoadedSchedule& schedule, records::SavedSchedule encoded) {
  Row& row = rows_[schedule.name()];
  CountUsage(row, -1);
  row.record = std::move(encoded.record);
  row.from_file = schedule.record.from_file();
  CountUsage(row, 1);
  SetProgress(row, schedule.progress, std::move(encoded.progress));
}

std::string ScheduleTable::Encode(const storage::Schedule& record) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    record.SerializeToCodedStream(&output);
  }
  return bytes;
}

void ScheduleTable::Put(const LoadedSchedule& schedule) {
  Restore(schedule, {Encode(schedule.record), schedule.progress.SerializeAsString()});
  effects_.Put(records::Prefix(records::Kind::kSchedule, schedule.name()), rows_.at(schedule.name()).record);
  effects_.Put(records::Prefix(records::Kind::kScheduleProgress, schedule.name()), schedule.progress);
}

void ScheduleTable::SaveProgress(const LoadedSchedule& schedule) {
  Row& row = rows_.at(schedule.name());
  SetProgress(row, schedule.progress, schedule.progress.SerializeAsString());
  effects_.Put(records::Prefix(records::Kind::kScheduleProgress, schedule.name()), row.progress);
}

void ScheduleTable::Erase(const std::string& name) {
  SetTimer(name, {});
  const auto removed = rows_.extract(name);
  CountUsage(removed.mapped(), -1);
  CountState(removed.mapped(), -1);
  effects_.Erase(records::Prefix(records::Kind::kSchedule, name));
  effects_.Erase(records::Prefix(records::Kind::kScheduleProgress, name));
}

void ScheduleTable::SetProblem(const std::string& name, std::string problem) {
  Row& row = rows_.at(name);
  CountState(row, -1);
  row.tries = problem.empty() ? 0 : row.tries + 1;
  row.problem = std::move(problem);
  CountState(row, 1);
}

void ScheduleTable::SetTimer(const std::string& name, Timer timer) {
  auto& [key, row] = *rows_.find(name);
  TimersOf(row.timer).erase({row.timer.time, key});
  row.timer = timer;
  if (timer.time != kNever) TimersOf(timer).emplace(timer.time, key);
}

std::string ScheduleTable::NextDue(Now now) {
  const bool wall_is_due = !wall_timers_.empty() && wall_timers_.begin()->first <= now.wall;
  const bool steady_is_due = !steady_timers_.empty() && steady_timers_.begin()->first <= now.steady;
  wall_is_first_ = !wall_is_first_;
  if (wall_is_due && (wall_is_first_ || !steady_is_due)) return std::string(wall_timers_.begin()->second);
  return steady_is_due ? std::string(steady_timers_.begin()->second) : "";
}

void ScheduleTable::AddTimersTo(Wakeup& wakeup) const {
  if (!wall_timers_.empty()) wakeup.AtWall(wall_timers_.begin()->first);
  if (!steady_timers_.empty()) wakeup.AtSteady(steady_timers_.begin()->first);
}

}  // namespace waybill::core
