#include "broker/calendar/schedule_checks.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/calendar/cron.h"
#include "broker/calendar/zones.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/schedule_headers.h"
#include "waybill/address.h"

namespace waybill::calendar {
namespace {

using admin::ScheduleSettings;

absl::Status CheckTimes(const ScheduleSettings& schedule) {
  if (schedule.cron().empty() == (schedule.every_ms() == 0))
    return absl::InvalidArgumentError("a schedule needs either `cron` or `every`");
  if (!schedule.cron().empty()) {
    absl::Status status = Cron::Parse(schedule.cron()).status();
    if (!schedule.zone().empty()) status.Update(CheckZoneName(schedule.zone()));
    return status;
  }
  if (!schedule.zone().empty())
    return absl::InvalidArgumentError("`zone` goes with `cron`, and not with `every`");
  if (schedule.every_ms() < kMinIntervalMs || schedule.every_ms() > wire::kMaxSpanMs)
    return absl::InvalidArgumentError("`every` must be between 100ms and 100 years");
  return absl::OkStatus();
}

// The broker's own two count towards a message's limits.
absl::Status AddHeadersOfRun(const ScheduleSettings& schedule, wire::Message& run) {
  const auto add = [&](const std::string& name, const std::string& value) {
    wire::Header& header = *run.add_headers();
    header.set_name(name);
    header.set_value(value);
  };
  for (const auto& [name, value] : schedule.headers()) {
    if (name.empty()) return absl::InvalidArgumentError("a header needs a name");
    if (absl::EqualsIgnoreCase(name, wire::kScheduleNameHeader) ||
        absl::EqualsIgnoreCase(name, wire::kScheduleTimeHeader))
      return absl::InvalidArgumentError("the broker sets the header " + wire::Quoted(name) + " itself");
    add(name, value);
  }
  add(wire::kScheduleNameHeader, schedule.name());
  add(wire::kScheduleTimeHeader, wire::ScheduleTimeText(1));
  return absl::OkStatus();
}

absl::Status CheckContent(const ScheduleSettings& schedule) {
  if (!schedule.payload().empty() && !schedule.payload_bytes().empty())
    return absl::InvalidArgumentError("give `payload` or `payload_bytes`, not both");
  if (const size_t size = schedule.payload().size() + schedule.payload_bytes().size();
      size > kMaxSchedulePayloadBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the payload has ", size, " bytes, over a schedule's limit of ", kMaxSchedulePayloadBytes));
  }
  wire::Message message;
  message.set_method(schedule.method());
  message.set_key(schedule.key());
  message.set_tenant(schedule.tenant());
  if (absl::Status valid = AddHeadersOfRun(schedule, message); !valid.ok()) return valid;
  return wire::CheckMessage(message, wire::PERSISTENT, 0);
}

absl::Status CheckPolicies(const ScheduleSettings& schedule) {
  if (!ScheduleSettings::Overlap_IsValid(schedule.overlap()))
    return absl::InvalidArgumentError("`overlap` is skip or queue");
  if (!ScheduleSettings::CatchUp_IsValid(schedule.catch_up()))
    return absl::InvalidArgumentError("`catch_up` is last, none or all");
  if (schedule.overlap_limit_ms() < 0 || schedule.overlap_limit_ms() > wire::kMaxSpanMs)
    return absl::InvalidArgumentError("`overlap_limit` must be between zero and 100 years");
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSchedule(const ScheduleSettings& schedule) {
  absl::Status status = wire::CheckName("schedule", schedule.name());
  status.Update(CheckTimes(schedule));
  if (schedule.to().empty()) status.Update(absl::InvalidArgumentError("a schedule needs `to`, its receiver"));
  status.Update(Address(schedule.to()).Check());
  if (!schedule.from().empty()) status.Update(wire::CheckName("application", schedule.from()));
  if (!schedule.node().empty()) status.Update(wire::CheckNodePattern(schedule.node()));
  status.Update(CheckContent(schedule));
  status.Update(CheckPolicies(schedule));
  return status;
}

}  // namespace waybill::calendar
