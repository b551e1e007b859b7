#include "view/schedules.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "rpc/wire/ids.h"
#include "view/report.h"
#include "view/text.h"

namespace waybill::view {
namespace {

using admin::ScheduleSettings;

JsonObject ScheduleRunJson(const admin::ScheduleRun& run) {
  JsonObject json;
  json.Text("state", RunStateName(run.state())).Time("due_at", run.due_at_ms());
  if (!run.has_id()) return json.Number("count", run.count());
  json.Text("id", wire::IdText(run.id()))
      .Time("sent_at", run.sent_at_ms())
      .Time("ended_at", run.ended_at_ms());
  if (run.has_error()) json.Object("error", ErrorJson(run.error()));
  return json.Flag("manual", run.manual());
}

JsonObject ScheduleSettingsJson(const ScheduleSettings& settings) {
  JsonObject json;
  json.Text("name", settings.name());
  if (settings.every_ms() > 0) {
    json.Text("every", DurationText(settings.every_ms()));
  } else {
    json.Text("cron", settings.cron()).Text("zone", settings.zone().empty() ? "UTC" : settings.zone());
  }
  json.Text("to", settings.to()).Text("method", settings.method()).Text("from", settings.from());
  if (!settings.key().empty()) json.Bytes("key", settings.key());
  if (!settings.tenant().empty()) json.Bytes("tenant", settings.tenant());
  if (!settings.headers().empty()) {
    JsonObject headers;
    for (const auto& [name, value] : ScheduleHeaders(settings)) headers.Text(name, value);
    json.Object("headers", headers);
  }
  if (settings.overlap_limit_ms() > 0) json.Text("overlap_limit", DurationText(settings.overlap_limit_ms()));
  return json.Text("overlap", absl::AsciiStrToLower(ScheduleSettings::Overlap_Name(settings.overlap())))
      .Text("catch_up", absl::AsciiStrToLower(ScheduleSettings::CatchUp_Name(settings.catch_up())));
}

}  // namespace

std::string RunStateName(admin::ScheduleRun::State state) {
  return absl::AsciiStrToLower(admin::ScheduleRun::State_Name(state));
}

std::map<std::string, std::string> ScheduleHeaders(const ScheduleSettings& settings) {
  return {settings.headers().begin(), settings.headers().end()};
}

Payload SchedulePayload(const ScheduleSettings& settings, const std::string& node, PayloadDecoder& decoder) {
  const bool is_text = !settings.payload().empty();
  const std::string& payload = is_text ? settings.payload() : settings.payload_bytes();
  if (settings.method().empty()) return {payload};
  if (payload.empty()) return {.bytes = "", .json = "{}"};
  return decoder.MaskedRequest({.address = settings.to(), .schema_node = node}, settings.method(), payload,
                               is_text);
}

JsonObject ScheduleJson(const admin::ScheduleStatus& status, const std::string& node,
                        PayloadDecoder& decoder) {
  JsonObject json = ScheduleSettingsJson(status.settings());
  SchedulePayload(status.settings(), node, decoder).AddTo(json, "payload");
  json.Flag("from_file", status.from_file())
      .Flag("paused", status.paused())
      .Text("revision", status.revision());
  if (!status.owner().empty()) json.Text("owner", status.owner());
  if (!status.problem().empty()) json.Text("problem", status.problem());
  std::vector<std::string> next;
  for (const int64_t time : status.next_at_ms()) next.push_back(TimeText(time));
  return json.Texts("next", next)
      .Objects("runs", EachAsJson(status.runs(), ScheduleRunJson))
      .Number("started", status.counts().started())
      .Number("failed", status.counts().failed())
      .Number("skipped", status.counts().skipped())
      .Number("missed", status.counts().missed());
}

}  // namespace waybill::view
