#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/applications.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/method_stats.h"
#include "cli/network.h"
#include "cli/output.h"
#include "cli/partition_status.h"
#include "cli/replication.h"
#include "view/text.h"

namespace waybill::cli::status_command {
namespace {

using admin::NodeStatus;

constexpr Switch kMethods{"--methods", "Show each method's outcomes and times instead"};

struct DropCounter {
  const char* json_name;
  uint64_t (admin::Drops::*count)() const;
  const char* description;
};

constexpr std::array kDropCounters{
    DropCounter{"unsubscribed_events", &admin::Drops::unsubscribed_events, "events without a subscriber"},
    DropCounter{"overflow_events", &admin::Drops::overflow_events,
                "events for full applications with overflow = \"drop\""},
    DropCounter{"fetched_results", &admin::Drops::fetched_results, "fetched results, at results_size"},
    DropCounter{"replies", &admin::Drops::replies, "replies that nobody had fetched, at results_size"},
    DropCounter{"unfetched_results", &admin::Drops::unfetched_results,
                "results that nobody had fetched, at results_size"},
    DropCounter{"unread_reply_streams", &admin::Drops::unread_reply_streams,
                "reply streams that nobody had read to their end, at streams_size"},
    DropCounter{"watched_events", &admin::Drops::watched_events, "events that a slow watcher has missed"},
};

bool HasDropped(const admin::Drops& drops) {
  return std::ranges::any_of(kDropCounters,
                             [&](const DropCounter& counter) { return (drops.*counter.count)() > 0; });
}

view::JsonObject DropsJson(const admin::Drops& drops) {
  view::JsonObject json;
  for (const DropCounter& counter : kDropCounters) json.Number(counter.json_name, (drops.*counter.count)());
  return json;
}

void PrintDrops(const admin::Drops& drops) {
  std::vector<Row> rows{{"DROPPED", "SINCE THE START"}};
  for (const DropCounter& counter : kDropCounters) {
    if (const uint64_t count = (drops.*counter.count)(); count > 0)
      rows.push_back({absl::StrCat(count), counter.description});
  }
  Print("");
  PrintTable(std::move(rows));
}

void PrintEndpointProblems(const NodeStatus& node) {
  for (const admin::ApplicationStatus& application : node.applications()) {
    for (const admin::EndpointProblem& problem : application.endpoint_problems()) {
      Print(view::Printable(absl::StrCat("endpoint ", problem.url(), " of ", application.settings().name(),
                                         " is down: ", problem.error())));
    }
  }
}

view::JsonObject NodeJson(const NodeStatus& node) {
  view::JsonObject json;
  json.Text("node", node.node()).Text("version", node.version());
  json.Number("uptime_ms", node.uptime_ms()).Number("connections", node.connections());
  json.Text("disk", absl::AsciiStrToLower(NodeStatus::Disk_Name(node.disk())));
  if (node.has_disk_free_bytes()) json.Number("disk_free_bytes", node.disk_free_bytes());
  if (node.result_bytes() > 0) json.Number("result_bytes", node.result_bytes());
  if (HasDropped(node.drops())) json.Object("drops", DropsJson(node.drops()));
  if (node.has_replication()) json.Object("replication", ReplicationJson(node.replication()));
  json.Objects("applications", ApplicationsJson(node));
  AddNetwork(node, json);
  return json;
}

std::string SummaryLine(const NodeStatus& node) {
  constexpr int64_t kMsPerSecond = 1000;
  std::string line = absl::StrCat("node ", node.node(), ", waybill ", node.version(), ", up ",
                                  view::DurationText(node.uptime_ms() - (node.uptime_ms() % kMsPerSecond)),
                                  ", ", view::Counted(node.connections(), "connection"));
  if (node.has_disk_free_bytes())
    absl::StrAppend(&line, ", ", view::SizeText(node.disk_free_bytes()), " free");
  if (node.result_bytes() > 0)
    absl::StrAppend(&line, ", ", view::SizeText(node.result_bytes()), " of results");
  if (node.disk() == NodeStatus::SENDS_REFUSED)
    line += "; the disk is nearly full, so persistent sends are refused";
  if (node.disk() == NodeStatus::DRAINING_ONLY)
    line += "; the disk is full, so only what frees room is stored";
  return line;
}

absl::Status ShowMethods(const Arguments& arguments) {
  admin::Request request;
  request.mutable_status()->set_method_stats(true);
  request.mutable_status()->set_partition_totals(true);
  const absl::StatusOr<admin::Response> response = Query(arguments, std::move(request));
  if (!response.ok()) return response.status();
  if (arguments.Has(kJson)) {
    for (const view::JsonObject& method : MethodsJson(response->status())) Print(method.ToString());
  } else {
    PrintMethods(response->status());
  }
  NotePartialCounts(response->status());
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  if (arguments.Has(kMethods)) return ShowMethods(arguments);
  const absl::StatusOr<NodeStatus> status = FetchStatus(arguments);
  if (!status.ok()) return status.status();
  const NodeStatus& node = *status;
  if (arguments.Has(kJson)) {
    Print(NodeJson(node).ToString());
  } else {
    Print(view::Printable(SummaryLine(node)));
    if (node.has_replication()) PrintReplication(node.replication());
    PrintQueues(node);
    PrintEndpointProblems(node);
    if (HasDropped(node.drops())) PrintDrops(node.drops());
    PrintNetwork(node);
  }
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "status",
          .summary = "Show a node: its applications, links and alarms, and what waits for other nodes",
          .examples = {"waybill status", "waybill status --node hub", "waybill status --methods",
                       "waybill status --broker unix:/run/waybill.sock --json"},
          .parameters = WithAdminFlags({kMethods}),
          .run = Run};
}

}  // namespace waybill::cli::status_command
