#include "broker/gateways/http/schedule_json.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "rpc/wire/units.h"

namespace waybill::http {
namespace {

absl::Status ExpandScheduleMember(view::JsonValue& member) {
  const std::string name = member.name;
  if (name == "payload" && member.kind == view::JsonValue::Kind::kObject) {
    member = {.kind = view::JsonValue::Kind::kText, .text = member.ToString(), .name = name};
  } else if (member.kind != view::JsonValue::Kind::kText) {
    return absl::OkStatus();
  } else if (name == "every" || name == "overlap_limit") {
    const absl::StatusOr<absl::Duration> span = wire::ParseDuration(member.text);
    if (!span.ok()) return span.status();
    member.name += "_ms";
    member.text = std::to_string(absl::ToInt64Milliseconds(*span));
  } else if (name == "overlap" || name == "catch_up" || name == "action") {
    absl::AsciiStrToUpper(&member.text);
  } else if (name == "key" || name == "tenant") {
    member.text = absl::Base64Escape(member.text);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExpandScheduleForms(view::JsonValue& request) {
  absl::Status status;
  for (view::JsonValue& kind : request.items) {
    if (kind.name != "add_schedule" && kind.name != "addSchedule" && kind.name != "change_schedule" &&
        kind.name != "changeSchedule") {
      continue;
    }
    for (view::JsonValue& member : kind.items) status.Update(ExpandScheduleMember(member));
  }
  return status;
}

}  // namespace waybill::http
