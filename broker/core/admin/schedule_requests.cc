#include "broker/core/admin/schedule_requests.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/calendar/schedule_checks.h"
#include "broker/core/admin/change_checks.h"
#include "broker/core/common/settings_revision.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using admin::ScheduleChange;

constexpr uint32_t kDefaultSchedulesListed = 100;
constexpr uint32_t kMostSchedulesListed = 1000;
constexpr size_t kMostSchedulesScanned = 10'000;
constexpr size_t kMostScheduleBytesListed = size_t{1} << 20;
constexpr uint32_t kMostNextTimesOfOne = 1000;
constexpr uint32_t kMostNextTimesOfEach = 10;

bool IsVisibleTo(const std::string& account, const ScheduleTable::Row& row) {
  return account.empty() || ScheduleTable::Load(row).record.owner() == account;
}

storage::Schedule RecordOf(const admin::ScheduleSettings& settings, const std::string& account) {
  storage::Schedule record;
  *record.mutable_settings() = settings;
  record.mutable_settings()->DiscardUnknownFields();
  record.set_owner(account);
  return record;
}

absl::Status ScheduleIsInFile(const std::string& name) {
  return absl::FailedPreconditionError("schedule \"" + name +
                                       "\" is in the configuration file; change it there");
}

absl::Status CheckScheduleSelection(const admin::ScheduleSelection& selection) {
  const uint32_t most = selection.name().empty() ? kMostNextTimesOfEach : kMostNextTimesOfOne;
  if (selection.next_count() > most)
    return absl::InvalidArgumentError(absl::StrCat("ask for at most ", most, " next times"));
  if (selection.next_after_ms() < 0 || selection.next_after_ms() > 2 * wire::kMaxSpanMs)
    return absl::InvalidArgumentError("the time to start from must be between the years 1970 and 2169");
  return absl::OkStatus();
}

}  // namespace

absl::Status ScheduleRequests::Ask(const admin::Request& request, const std::string& account,
                                   const AdminResponder& responder) {
  absl::Status valid = request.has_add_schedule() ? calendar::CheckSchedule(request.add_schedule())
                                                  : CheckScheduleSelection(request.list_schedules());
  if (!valid.ok()) return valid;
  if (!request.add_schedule().node().empty())
    return absl::InvalidArgumentError("`node` is for the configuration file; send the request to that node");
  AnswerAfterReads(request, account, responder);
  return absl::OkStatus();
}

// Every request waits for the reads, so that it finds the zones, and so that requests keep their order.
void ScheduleRequests::AnswerAfterReads(const admin::Request& request, const std::string& account,
                                        const AdminResponder& responder) {
  deps_.schedules.zones().Find(request.add_schedule().zone());
  deps_.effects.AfterReads(deps_.schedules.lifetime(), [this, request, account, responder] {
    if (!deps_.schedules.zones().Find(request.add_schedule().zone()))
      return AnswerAfterReads(request, account, responder);
    if (const absl::Status current = CheckRevision(request, account); !current.ok())
      return responder.Fail(current);
    absl::StatusOr<admin::Response> response =
        request.has_add_schedule()      ? Add(request.add_schedule(), account, request.stop_at_concerns())
        : request.has_change_schedule() ? Change(request.change_schedule(), account)
                                        : List(request.list_schedules(), account);
    response.ok() ? responder.Answer(*std::move(response)) : responder.Fail(response.status());
  });
}

absl::Status ScheduleRequests::CheckRevision(const admin::Request& request,
                                             const std::string& account) const {
  if (!request.has_if_revision()) return absl::OkStatus();
  const std::string name = request.add_schedule().name() + request.change_schedule().name();
  const ScheduleTable::Rows& rows = deps_.schedules.table().rows();
  const auto found = rows.find(name);
  if (found == rows.end() || !IsVisibleTo(account, found->second))
    return CompareRevisions("schedule", name, request.if_revision(), "");
  // A repeat changes nothing, and one in the file has an error of its own.
  if (found->second.from_file ||
      (request.has_add_schedule() &&
       found->second.record == ScheduleTable::Encode(RecordOf(request.add_schedule(), account))))
    return absl::OkStatus();
  return CompareRevisions("schedule", name, request.if_revision(), RevisionOfBytes(found->second.record));
}

absl::Status ScheduleRequests::CheckPlace(const storage::Schedule& record) const {
  const ScheduleTable& table = deps_.schedules.table();
  const std::string& name = record.settings().name();
  if (const auto old = table.rows().find(name); old != table.rows().end()) {
    if (!IsVisibleTo(record.owner(), old->second))
      return absl::PermissionDeniedError("schedule \"" + name +
                                         "\" belongs to another account; pick another name");
    if (old->second.from_file) return ScheduleIsInFile(name);
    // A program may add its schedules at each start, and must be able to start in order to drain a disk.
    if (old->second.record == ScheduleTable::Encode(record)) return absl::OkStatus();
  }
  if (!deps_.disk.AllowsNewMessage(record.ByteSizeLong()))
    return absl::ResourceExhaustedError("the broker's disk is nearly full");
  return table.CheckRoom(record);
}

absl::StatusOr<admin::Response> ScheduleRequests::Add(const admin::ScheduleSettings& settings,
                                                      const std::string& account, bool stop_at_concerns) {
  Schedules& schedules = deps_.schedules;
  if (absl::Status zone = schedules.zones().Find(settings.zone())->status(); !zone.ok()) {
    schedules.zones().ForgetFailures();
    return zone;
  }
  storage::Schedule record = RecordOf(settings, account);
  absl::Status allowed = schedules.sender().CheckRights(record);
  allowed.Update(CheckPlace(record));
  if (!allowed.ok()) return allowed;
  absl::Status encoded = schedules.sender().RequestOf(settings).status();
  if (!encoded.ok() && !absl::IsUnavailable(encoded)) return encoded;
  admin::Response response;
  for (const absl::Status& concern : {encoded, schedules.sender().CheckReceiver(record)}) {
    if (!concern.ok()) response.add_concerns(absl::StrCat("it cannot fire for now: ", concern.message()));
  }
  if (stop_at_concerns && !response.concerns().empty()) return response;
  schedules.Put(std::move(record));
  *response.add_schedules() = Describe(schedules.table().rows().at(settings.name()));
  return response;
}

absl::StatusOr<const ScheduleTable::Row*> ScheduleRequests::Find(const std::string& name,
                                                                 const std::string& account) const {
  const ScheduleTable::Rows& rows = deps_.schedules.table().rows();
  const auto found = rows.find(name);
  if (found != rows.end() && IsVisibleTo(account, found->second)) return &found->second;
  std::vector<std::string> known;
  if (account.empty() && rows.size() <= kMostSchedulesListed) {
    for (const auto& [other, row] : rows) known.push_back(other);
  }
  return absl::NotFoundError("no schedule " + wire::Quoted(name) + wire::DidYouMean(name, known));
}

absl::StatusOr<admin::Response> ScheduleRequests::Change(const ScheduleChange& change,
                                                         const std::string& account) {
  const absl::StatusOr<const ScheduleTable::Row*> row = Find(change.name(), account);
  if (!row.ok()) return row.status();
  admin::Response response;
  switch (change.action()) {
    case ScheduleChange::REMOVE:
      if ((*row)->from_file) return ScheduleIsInFile(change.name());
      *response.add_schedules() = Describe(**row);
      response.mutable_schedules(0)->clear_next_at_ms();
      deps_.schedules.Remove(change.name());
      return response;
    case ScheduleChange::PAUSE:
    case ScheduleChange::RESUME:
      deps_.schedules.SetPaused(change.name(), change.action() == ScheduleChange::PAUSE);
      break;
    case ScheduleChange::RUN:
      if (absl::Status run = deps_.schedules.RunNow(change.name(), change.force()); !run.ok()) return run;
      break;
    default:
      return absl::InvalidArgumentError("the action is remove, pause, resume or run");
  }
  *response.add_schedules() = Describe(**row);
  return response;
}

absl::StatusOr<admin::Response> ScheduleRequests::List(const admin::ScheduleSelection& selection,
                                                       const std::string& account) {
  admin::Response response;
  if (!selection.name().empty()) {
    const absl::StatusOr<const ScheduleTable::Row*> row = Find(selection.name(), account);
    if (!row.ok()) return row.status();
    *response.add_schedules() = Describe(**row, selection);
    return response;
  }
  const auto limit = static_cast<int>(
      selection.limit() == 0 ? kDefaultSchedulesListed : std::min(selection.limit(), kMostSchedulesListed));
  const ScheduleTable::Rows& rows = deps_.schedules.table().rows();
  size_t scanned = 0;
  size_t bytes = 0;
  for (auto row = rows.lower_bound(selection.cursor()); row != rows.end(); ++row) {
    if (response.schedules_size() == limit || ++scanned > kMostSchedulesScanned ||
        bytes > kMostScheduleBytesListed) {
      response.set_cursor(row->first);
      break;
    }
    bytes += row->second.record.size();
    if (IsVisibleTo(account, row->second)) *response.add_schedules() = Describe(row->second, selection);
  }
  return response;
}

admin::ScheduleStatus ScheduleRequests::Describe(const ScheduleTable::Row& row,
                                                 const admin::ScheduleSelection& selection) {
  LoadedSchedule schedule = ScheduleTable::Load(row);
  admin::ScheduleStatus status;
  *status.mutable_settings() = schedule.settings();
  status.mutable_settings()->set_from(RunSender::SourceOf(schedule.record));
  status.set_from_file(row.from_file);
  status.set_revision(RevisionOfBytes(row.record));
  status.set_owner(schedule.record.owner());
  status.set_paused(row.paused);
  // A mistyped receiver must show before the first firing, which may be days away.
  status.set_problem(row.problem.empty() && !row.paused
                         ? std::string(deps_.schedules.sender().CheckReceiver(schedule.record).message())
                         : row.problem);
  *status.mutable_runs() = schedule.progress.runs();
  *status.mutable_counts() = schedule.progress.counts();

  const std::optional<absl::StatusOr<absl::TimeZone>> zone =
      deps_.schedules.zones().Find(schedule.settings().zone());
  if (!zone || !zone->ok() || (row.paused && !selection.has_next_after_ms())) return status;
  FollowClocks(schedule.settings(), deps_.now, schedule.progress);
  const absl::StatusOr<Timetable> timetable = Timetable::Of(schedule.settings(), **zone, schedule.progress);
  if (!timetable.ok()) return status;
  Millis time = selection.has_next_after_ms()
                    ? timetable->FromWall(selection.next_after_ms())
                    : std::max(schedule.progress.decided_until_ms(), timetable->TimeOf(deps_.now));
  for (uint32_t i = 0; i < std::max(selection.next_count(), 1U); ++i) {
    time = timetable->Next(time);
    status.add_next_at_ms(timetable->ToWall(time));
  }
  return status;
}

}  // namespace waybill::core
