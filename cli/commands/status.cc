#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/applications.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/network.h"
#include "cli/output.h"
#include "view/text.h"

namespace waybill::cli::status_command {
namespace {

using admin::NodeStatus;

view::JsonObject NodeJson(const NodeStatus& node) {
  view::JsonObject json;
  json.Text("node", node.node()).Text("version", node.version());
  json.Number("uptime_ms", node.uptime_ms()).Number("connections", node.connections());
  json.Text("disk", absl::AsciiStrToLower(NodeStatus::Disk_Name(node.disk())));
  if (node.has_disk_free_bytes()) json.Number("disk_free_bytes", node.disk_free_bytes());
  json.Objects("applications", view::EachAsJson(node.applications(), ApplicationJson));
  AddNetwork(node, json);
  return json;
}

std::string Headline(const NodeStatus& node) {
  constexpr int64_t kMsPerSecond = 1000;
  std::string line = absl::StrCat("node ", node.node(), ", waybill ", node.version(), ", up ",
                                  view::DurationText(node.uptime_ms() - (node.uptime_ms() % kMsPerSecond)),
                                  ", ", view::Counted(node.connections(), "connection"));
  if (node.has_disk_free_bytes())
    absl::StrAppend(&line, ", ", view::SizeText(node.disk_free_bytes()), " free");
  if (node.disk() == NodeStatus::SENDS_REFUSED)
    line += "; the disk is nearly full, so persistent sends are refused";
  if (node.disk() == NodeStatus::DRAINING_ONLY)
    line += "; the disk is full, so only acknowledgements are taken";
  return line;
}

absl::Status Run(const Arguments& arguments) {
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> response = Look(arguments, std::move(request));
  if (!response.ok()) return response.status();
  const NodeStatus& node = response->status();
  if (arguments.Has(kJson)) {
    Print(NodeJson(node).ToString());
  } else {
    Print(view::Printable(Headline(node)));
    if (!node.applications().empty()) PrintQueues(node);
    PrintNetwork(node);
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "status",
          .summary = "Show a node: its applications, links and alarms, and what waits for other nodes",
          .examples = {"waybill status", "waybill status --node hub",
                       "waybill status --broker unix:/run/waybill.sock --json"},
          .parameters = WithAdminFlags({}),
          .run = Run};
}

}  // namespace waybill::cli::status_command
