#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "view/report.h"
#include "view/text.h"

namespace waybill::cli::trace_command {
namespace {

using Report = admin::MessageReport;

view::JsonObject UnreachableJson(const Journey::Unreachable& unreachable) {
  return view::JsonObject()
      .Text("node", unreachable.node)
      .Text("why", std::string(unreachable.why.message()));
}

view::JsonObject JourneyJson(const Journey& journey) {
  view::JsonObject json = view::ReportJson(journey.reports.back());
  json.Objects("reports", view::EachAsJson(journey.reports, view::ReportJson));
  return json.Objects("unreachable", view::EachAsJson(journey.unreachable, UnreachableJson));
}

// Whether the next node has a later report about the message.
bool IsSuperseded(const Report& report, const Journey& journey) {
  const bool has_left = report.state() == Report::FORWARDED || report.state() == Report::IN_TRANSIT;
  return has_left && &report != &journey.reports.back() &&
         std::ranges::count(journey.reports, report.next_node(), &Report::node) > 0;
}

void PrintTrail(const wire::Message& message) {
  if (message.trail().empty()) return;
  std::vector<Row> rows{{"NODE", "ARRIVED", "DEPARTED"}};
  for (const wire::Hop& hop : message.trail()) {
    rows.push_back({hop.node(), view::TimeText(hop.arrived_at_ms()),
                    hop.departed_at_ms() == 0 ? "" : view::TimeText(hop.departed_at_ms())});
  }
  PrintTable(std::move(rows));
}

void PrintJourney(const Journey& journey) {
  for (const Report& report : journey.reports) {
    if (IsSuperseded(report, journey)) continue;
    Print(view::Printable(view::Whereabouts(report)));
    PrintTrail(report.message());
  }
  for (const auto& [node, why] : journey.unreachable)
    Print(view::Printable(
        absl::StrCat("Node ", node, " cannot be reached, and may know more: ", why.message())));
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const absl::StatusOr<Journey> journey = Admin(*client).Follow(arguments.Get(kMessageId));
  if (!journey.ok()) return journey.status();
  if (arguments.Has(kJson)) {
    Print(JourneyJson(*journey).ToString());
  } else {
    PrintJourney(*journey);
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "trace",
          .summary = "Follow a message across nodes: where it is and why it waits, or what became of it",
          .examples = {"waybill trace local.5f0e3c1a9b7d2e48.17",
                       "waybill trace \"$(waybill send Inbox hello)\" --json"},
          .parameters = WithClientFlags({Required(kMessageId)}),
          .run = Run};
}

}  // namespace waybill::cli::trace_command
