#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "broker/calendar/cron.h"
#include "broker/calendar/schedule_checks.h"
#include "broker/calendar/zones.h"
#include "cli/call_flags.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/listing.h"
#include "cli/output.h"
#include "cli/schedule_output.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/schedule_headers.h"
#include "view/schedules.h"
#include "view/text.h"

namespace waybill::cli::schedule_command {
namespace {

using admin::ScheduleChange;
using admin::ScheduleSettings;

absl::StatusOr<std::string> TextIf(const absl::Status& valid, std::string_view text) {
  if (!valid.ok()) return valid;
  return std::string(text);
}

absl::StatusOr<std::string> ReadName(std::string_view text) {
  return TextIf(wire::CheckName("schedule", text), text);
}
absl::StatusOr<std::string> ReadCron(std::string_view text) {
  return TextIf(calendar::Cron::Parse(text).status(), text);
}
// Only the broker knows which zones its machine has.
absl::StatusOr<std::string> ReadZone(std::string_view text) {
  return TextIf(calendar::CheckZoneName(text), text);
}

absl::StatusOr<int64_t> ReadMillis(std::string_view text) {
  const absl::StatusOr<absl::Duration> span = wire::ParseDuration(text);
  if (!span.ok()) return span.status();
  if (*span < absl::Milliseconds(calendar::kMinIntervalMs))
    return absl::InvalidArgumentError(wire::Quoted(text) + " is shorter than 100ms");
  return absl::ToInt64Milliseconds(*span);
}

absl::StatusOr<ScheduleSettings::Overlap> ReadOverlap(std::string_view text) {
  ScheduleSettings::Overlap overlap{};
  if (ScheduleSettings::Overlap_Parse(absl::AsciiStrToUpper(wire::Absl(text)), &overlap)) return overlap;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not skip or queue");
}

absl::StatusOr<ScheduleSettings::CatchUp> ReadCatchUp(std::string_view text) {
  ScheduleSettings::CatchUp catch_up{};
  if (ScheduleSettings::CatchUp_Parse(absl::AsciiStrToUpper(wire::Absl(text)), &catch_up)) return catch_up;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not last, none or all");
}

constexpr Option<std::string> kName{"NAME", ReadName, "The schedule's name"};
constexpr Option<std::string> kPayload{"TEXT", ReadText, "The payload; with --method, the request as JSON"};
constexpr Option<std::string> kCron{"--cron EXPR", ReadCron,
                                    "When it fires, as in '0 2 * * mon-fri' or @daily"};
constexpr Option<std::string> kZone{"--zone ZONE", ReadZone,
                                    "For --cron, as in Europe/Berlin (default: UTC)"};
constexpr Option<int64_t> kEvery{"--every DURATION", ReadMillis, "Fire at this interval, counted from now"};
constexpr Option<std::string> kMethod{"--method METHOD", ReadMethod,
                                      "As in pkg.Service/Method (default: a raw message)"};
constexpr Option<ScheduleSettings::Overlap> kOverlap{
    "--overlap HOW", ReadOverlap, "While an earlier run has not ended: skip or queue (default: skip)"};
constexpr Option<int64_t> kOverlapLimit{"--overlap-limit DURATION", ReadMillis,
                                        "How long one run makes firings be skipped (default: 24h)"};
constexpr Option<ScheduleSettings::CatchUp> kCatchUp{
    "--catch-up WHICH", ReadCatchUp,
    "The firings to make up for after an outage: last, none or all (default: last)"};
constexpr Option<std::string> kKey{"--key KEY", ReadNonEmpty, "The key of its messages"};
constexpr Option<std::string> kTenant{"--tenant TENANT", ReadNonEmpty, "The tenant of its messages"};
constexpr Option<std::string> kSender{"--from APP", ReadApplication,
                                      "The sender of its messages (default: schedule, or your account)"};
constexpr Switch kReplace{"--replace", "Replace a schedule of this name that has other settings"};
constexpr Switch kForce{"--force", "Start it even if an earlier run has not ended"};
constexpr Option<absl::Time> kAfter{"--from TIME", ReadTime, "Print the times after this one (default: now)"};
constexpr Option<int64_t> kCount{"--count N", ReadCount, "How many, up to 1,000 (default: 5)"};

ScheduleSettings SettingsOf(const Arguments& arguments) {
  ScheduleSettings settings;
  settings.set_name(arguments.Get(kName));
  settings.set_to(arguments.Get(kAddress).ToString());
  settings.set_cron(arguments.Find(kCron).value_or(""));
  settings.set_zone(arguments.Find(kZone).value_or(""));
  settings.set_every_ms(arguments.Find(kEvery).value_or(0));
  settings.set_method(arguments.Find(kMethod).value_or(""));
  const std::string payload = arguments.Find(kPayload).value_or("");
  view::IsUtf8(payload) ? settings.set_payload(payload) : settings.set_payload_bytes(payload);
  settings.set_overlap(arguments.Find(kOverlap).value_or(ScheduleSettings::SKIP));
  settings.set_overlap_limit_ms(arguments.Find(kOverlapLimit).value_or(0));
  settings.set_catch_up(arguments.Find(kCatchUp).value_or(ScheduleSettings::LAST));
  settings.set_key(arguments.Find(kKey).value_or(""));
  settings.set_tenant(arguments.Find(kTenant).value_or(""));
  settings.set_from(arguments.Find(kSender).value_or(""));
  return settings;
}

absl::Status AddHeaders(const Arguments& arguments, ScheduleSettings& settings) {
  const absl::StatusOr<Headers> headers = HeadersOf(arguments);
  if (!headers.ok()) return headers.status();
  for (const auto& [name, value] : *headers) {
    if (!view::IsUtf8(name) || !view::IsUtf8(value))
      return UsageError("--header: " + wire::Quoted(name) + " is not UTF-8");
    (*settings.mutable_headers())[name] = value;
  }
  return absl::OkStatus();
}

absl::Status Add(const Arguments& arguments) {
  if (arguments.Has(kCron) == arguments.Has(kEvery)) return UsageError("give either --cron or --every");
  admin::Request request;
  ScheduleSettings& settings = *request.mutable_add_schedule() = SettingsOf(arguments);
  if (absl::Status added = AddHeaders(arguments, settings); !added.ok()) return added;
  if (!arguments.Has(kReplace)) request.set_if_revision("");
  if (!settings.method().empty() && !settings.payload_bytes().empty())
    return UsageError("with --method, TEXT is JSON, and this is not UTF-8");
  if (const absl::Status valid = calendar::CheckSchedule(settings); !valid.ok())
    return UsageError(std::string(valid.message()));
  const absl::StatusOr<admin::Response> response = Change(arguments, request);
  if (absl::IsAlreadyExists(response.status())) Note("to change its settings, add --replace");
  if (!response.ok()) return response.status();
  for (const std::string& concern : response->concerns()) Note(concern);
  Print(arguments.Has(kJson) ? view::JsonObject().Text("added", settings.name()).ToString()
                             : "added " + settings.name());
  return absl::OkStatus();
}

admin::Request ChangeRequest(const Arguments& arguments, ScheduleChange::Action action) {
  admin::Request request;
  request.mutable_change_schedule()->set_name(arguments.Get(kName));
  request.mutable_change_schedule()->set_action(action);
  request.mutable_change_schedule()->set_force(arguments.Has(kForce));
  return request;
}

absl::Status Remove(const Arguments& arguments) {
  return ChangeNamed(arguments, ChangeRequest(arguments, ScheduleChange::REMOVE), "removed",
                     arguments.Get(kName));
}

absl::Status Pause(const Arguments& arguments) {
  return ChangeNamed(arguments, ChangeRequest(arguments, ScheduleChange::PAUSE), "paused",
                     arguments.Get(kName));
}

absl::Status Resume(const Arguments& arguments) {
  return ChangeNamed(arguments, ChangeRequest(arguments, ScheduleChange::RESUME), "resumed",
                     arguments.Get(kName));
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<admin::Response> response =
      Change(arguments, ChangeRequest(arguments, ScheduleChange::RUN));
  if (!response.ok()) return response.status();
  if (response->schedules().empty() || response->schedules(0).runs().empty())
    return absl::InternalError("the broker's answer has no run");
  const std::string id = wire::IdText(response->schedules(0).runs(0).id());
  Print(arguments.Has(kJson) ? view::JsonObject().Text("id", id).ToString() : view::Printable(id));
  return absl::OkStatus();
}

std::string NodeOf(const Arguments& arguments, const Client& client) {
  return arguments.Find(kAnsweringNode).value_or(client.node());
}

absl::Status ListSchedules(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  view::PayloadDecoder decoder{Admin(*client)};
  std::vector<Row> rows{ScheduleColumns()};
  const auto page = [](uint32_t limit, const std::string& cursor) {
    admin::Request request;
    request.mutable_list_schedules()->set_limit(limit);
    request.mutable_list_schedules()->set_cursor(cursor);
    return request;
  };
  const auto take = [&](const admin::Response& response, int index) {
    const admin::ScheduleStatus& status = response.schedules(index);
    if (!arguments.Has(kJson)) return rows.push_back(ScheduleRow(status));
    Print(view::ScheduleJson(status, NodeOf(arguments, *client), decoder).ToString());
  };
  const absl::StatusOr<int64_t> met = ForEachListed(arguments, Admin(*client), page, take);
  if (rows.size() > 1) PrintTable(std::move(rows));
  return EndList(arguments, met, "there are no schedules");
}

admin::Request SelectionRequest(const Arguments& arguments, int64_t next_count) {
  admin::Request request;
  request.mutable_list_schedules()->set_name(arguments.Get(kName));
  request.mutable_list_schedules()->set_next_count(
      static_cast<uint32_t>(std::min<int64_t>(next_count, UINT32_MAX)));
  return request;
}

absl::Status Show(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const absl::StatusOr<admin::Response> response =
      Admin(*client).Ask(Addressed(arguments, SelectionRequest(arguments, 3)));
  if (!response.ok()) return response.status();
  view::PayloadDecoder decoder{Admin(*client)};
  const std::string node = NodeOf(arguments, *client);
  for (const admin::ScheduleStatus& status : response->schedules()) {
    arguments.Has(kJson) ? Print(view::ScheduleJson(status, node, decoder).ToString())
                         : PrintSchedule(status, view::SchedulePayload(status.settings(), node, decoder));
  }
  return absl::OkStatus();
}

absl::Status Next(const Arguments& arguments) {
  admin::Request request = SelectionRequest(arguments, arguments.Find(kCount).value_or(5));
  if (arguments.Has(kAfter))
    request.mutable_list_schedules()->set_next_after_ms(absl::ToUnixMillis(arguments.Get(kAfter)));
  const absl::StatusOr<admin::Response> response = Query(arguments, std::move(request));
  if (!response.ok()) return response.status();
  for (const admin::ScheduleStatus& status : response->schedules()) {
    if (status.paused()) Note("the schedule is paused");
    if (!status.problem().empty()) Note("the schedule cannot fire for now: " + status.problem());
    for (const int64_t time : status.next_at_ms()) {
      const std::string text = wire::ScheduleTimeText(time);
      Print(arguments.Has(kJson) ? view::JsonObject().Text("at", text).ToString() : text);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "schedule",
          .summary = "Send messages at set times: add, list, pause or run schedules",
          .examples = {"waybill schedule add tick Inbox hello --every 10s", "waybill schedule list"},
          .subcommands = {
              {.name = "add",
               .summary = "Add a schedule to one node, or replace its settings",
               .examples = {"waybill schedule add tick Inbox hello --every 10s",
                            "waybill schedule add invoices Billing '{\"dry_run\": false}' --method "
                            "shop.Billing/Run --cron '0 2 * * *' --zone Europe/Berlin"},
               .parameters = WithAdminFlags({Required(kName), Required(kAddress), kPayload, kCron, kZone,
                                             kEvery, kMethod, kOverlap, kOverlapLimit, kCatchUp, kKey,
                                             kTenant, kSender, Repeated(kHeader), kReplace}),
               .run = Add},
              {.name = "list",
               .summary = "List the schedules, with the next time and the last run of each",
               .examples = {"waybill schedule list --node hub"},
               .parameters = WithAdminFlags({kLimit}),
               .run = ListSchedules},
              {.name = "show",
               .summary = "Show a schedule's settings, next times and last runs",
               .examples = {"waybill schedule show invoices"},
               .parameters = WithAdminFlags({Required(kName)}),
               .run = Show},
              {.name = "next",
               .summary = "Print the times at which a schedule fires, in UTC",
               .examples = {"waybill schedule next invoices --from 2030-03-30T00:00:00Z --count 3"},
               .parameters = WithAdminFlags({Required(kName), kAfter, kCount}),
               .run = Next},
              {.name = "run",
               .summary = "Start a run now, and print its id",
               .examples = {"waybill schedule run invoices"},
               .parameters = WithAdminFlags({Required(kName), kForce}),
               .run = Run},
              {.name = "pause",
               .summary = "Stop a schedule from firing; runs that have started go on",
               .examples = {"waybill schedule pause invoices"},
               .parameters = WithAdminFlags({Required(kName)}),
               .run = Pause},
              {.name = "resume",
               .summary = "Let a schedule fire again, from now on",
               .examples = {"waybill schedule resume invoices"},
               .parameters = WithAdminFlags({Required(kName)}),
               .run = Resume},
              {.name = "remove",
               .summary = "Remove a schedule that was added; runs that have started go on",
               .examples = {"waybill schedule remove invoices"},
               .parameters = WithAdminFlags({Required(kName)}),
               .run = Remove},
          }};
}

}  // namespace waybill::cli::schedule_command
