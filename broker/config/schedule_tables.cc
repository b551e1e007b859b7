#include "broker/config/schedule_tables.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "broker/calendar/cron.h"
#include "broker/calendar/schedule_checks.h"
#include "broker/calendar/zones.h"
#include "rpc/wire/names.h"
#include "view/json_value.h"
#include "waybill/address.h"

namespace waybill::config {
namespace {

using admin::ScheduleSettings;

void ReadScheduleTimes(Section& table, ScheduleSettings& schedule) {
  const auto check_cron = [](std::string_view text) { return calendar::Cron::Parse(text).status(); };
  const auto check_zone = [](std::string_view text) {
    return text.empty() ? calendar::CheckZoneName(text) : calendar::LoadZone(text).status();
  };
  const auto millis = [&](std::string_view key, int64_t min) {
    return absl::ToInt64Milliseconds(
        table.Duration(key, absl::Milliseconds(min)).value_or(absl::ZeroDuration()));
  };
  schedule.set_cron(table.Text("cron", check_cron).value_or(""));
  schedule.set_zone(table.Text("zone", check_zone).value_or(""));
  schedule.set_every_ms(millis("every", calendar::kMinIntervalMs));
  schedule.set_overlap_limit_ms(millis("overlap_limit", 1));
  if (table.Word("overlap", {"skip", "queue"}) == "queue") schedule.set_overlap(ScheduleSettings::QUEUE);
  const std::string word = table.Word("catch_up", {"last", "none", "all"}).value_or("last");
  if (ScheduleSettings::CatchUp catch_up{};
      ScheduleSettings::CatchUp_Parse(absl::AsciiStrToUpper(word), &catch_up))
    schedule.set_catch_up(catch_up);
}

void ReadScheduleMessage(Section& table, ScheduleSettings& schedule) {
  const auto check_address = [](std::string_view text) { return Address(text).Check(); };
  const auto check_sender = [](std::string_view text) { return wire::CheckName("application", text); };
  const auto check_payload = [&](std::string_view text) {
    return schedule.method().empty() || text.empty() ? absl::OkStatus()
                                                     : view::JsonValue::Parse(text).status();
  };
  table.Require("to");
  schedule.set_to(table.Text("to", check_address).value_or(""));
  schedule.set_from(table.Text("from", check_sender).value_or(""));
  schedule.set_method(table.Text("method", wire::CheckMethodName).value_or(""));
  schedule.set_payload(table.Text("payload", check_payload).value_or(""));
  const auto any_text = [](std::string_view /*text*/) { return absl::OkStatus(); };
  schedule.set_key(table.Text("key", any_text).value_or(""));
  schedule.set_tenant(table.Text("tenant", any_text).value_or(""));
  table.Table("headers", [&](Section& headers) {
    for (const std::string& name : headers.Keys())
      (*schedule.mutable_headers())[name] = headers.Text(name, any_text).value_or("");
  });
}

// A schedule on a misspelt node would never fire, and one without a node would fire on every node.
void ReadScheduleNode(Section& table, bool names_node, const core::Settings& settings,
                      ScheduleSettings& schedule) {
  const auto check = [&](std::string_view node) {
    const auto overlaps = [&](const std::string& name) {
      return wire::NodeMatches(name, node) || wire::NodeMatches(node, name);
    };
    const bool is_known = std::ranges::any_of(settings.nodes, overlaps, &admin::NodeSettings::name) ||
                          (names_node ? overlaps(settings.node) : settings.nodes.empty());
    absl::Status status = wire::CheckNodePattern(node);
    if (!is_known)
      status.Update(absl::InvalidArgumentError("the file declares no node " + wire::Quoted(node)));
    return status;
  };
  const bool has_network = !settings.nodes.empty();
  schedule.set_node(table.Text("node", check).value_or(names_node && has_network ? settings.node : ""));
  if (!table.Has("node") && !names_node && has_network) {
    table.CheckWhole(absl::InvalidArgumentError(
        "several nodes may share this file, so say with `node` where the schedule fires"));
  }
}

}  // namespace

void ReadSchedules(Section& top, bool names_node, core::Settings& settings) {
  std::set<std::string> names;
  top.Tables("schedule", [&](Section& table) {
    ScheduleSettings& schedule = settings.schedules.emplace_back();
    schedule.set_name(
        table.UniqueName([](std::string_view name) { return wire::CheckName("schedule", name); }, names));
    ReadScheduleTimes(table, schedule);
    ReadScheduleMessage(table, schedule);
    ReadScheduleNode(table, names_node, settings, schedule);
    table.CheckWhole(calendar::CheckSchedule(schedule));
  });
}

}  // namespace waybill::config
