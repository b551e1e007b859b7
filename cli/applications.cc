#include "cli/applications.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/output.h"
#include "cli/partition_status.h"
#include "cli/settings_output.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

using Application = admin::ApplicationStatus;

std::string OriginName(const Application& application) {
  return absl::AsciiStrToLower(Application::Origin_Name(application.origin()));
}

view::JsonObject InstanceJson(const admin::InstanceStatus& instance) {
  view::JsonObject json;
  json.Text("description", instance.description()).Time("since", instance.since_at_ms());
  return json.Number("running", instance.running());
}

// An endpoint counts as an instance while the broker can reach it. Its description is the start of its URL.
const admin::InstanceStatus* InstanceOf(const Application& application, const std::string& url) {
  constexpr size_t kDescriptionBytes = 200;
  const auto found = std::ranges::find(application.connected(), url.substr(0, kDescriptionBytes),
                                       &admin::InstanceStatus::description);
  return found == application.connected().end() ? nullptr : &*found;
}

std::vector<view::JsonObject> EndpointsJson(const Application& application) {
  return view::EachAsJson(application.settings().endpoints(), [&](const std::string& url) {
    return view::JsonObject().Text("url", url).Flag("up", InstanceOf(application, url) != nullptr);
  });
}

std::string ServicesText(const Application& application) {
  std::string text;
  for (const wire::HostedService& service : application.services()) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", service.name(), service.version().empty() ? "" : " ",
                    service.version());
  }
  return text;
}

view::JsonObject SubscriptionJson(const wire::Subscription& subscription) {
  view::JsonObject json;
  json.Text("pattern", subscription.pattern());
  if (!subscription.method().empty()) json.Text("method", subscription.method());
  return json;
}

std::string SubscriptionsText(const Application& application) {
  std::set<std::string> patterns;
  for (const wire::Subscription& subscription : application.subscriptions())
    patterns.insert(subscription.pattern());
  return absl::StrJoin(patterns, ", ");
}

// Prints a further table after an empty line, unless it has only its headings.
void PrintUnlessEmpty(std::vector<Row> rows) {
  if (rows.size() == 1) return;
  Print("");
  PrintTable(std::move(rows));
}

Row Joined(Row first, const Row& second, const Row& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

void PrintEndpoints(const admin::NodeStatus& node) {
  std::vector<Row> rows{{"APPLICATION", "ENDPOINT", "STATE", "RUNNING"}};
  for (const Application& application : node.applications()) {
    for (const std::string& url : application.settings().endpoints()) {
      const admin::InstanceStatus* instance = InstanceOf(application, url);
      rows.push_back({application.settings().name(), url, instance == nullptr ? "down" : "up",
                      instance == nullptr ? "" : absl::StrCat(instance->running())});
    }
  }
  PrintUnlessEmpty(std::move(rows));
}

void PrintUnseenAndDropped(const admin::NodeStatus& node) {
  std::vector<Row> rows{{"QUEUE", "UNSEEN-FAILURES", "DROPPED-EVENTS"}};
  const auto add = [&](const std::string& queue, uint64_t unseen, uint64_t dropped) {
    if (unseen > 0 || dropped > 0) rows.push_back({queue, absl::StrCat(unseen), absl::StrCat(dropped)});
  };
  for (const Application& application : node.applications())
    add(application.settings().name(), application.unseen(), application.dropped());
  for (const admin::TransitStatus& transit : node.transits()) add(transit.name(), transit.unseen(), 0);
  PrintUnlessEmpty(std::move(rows));
}

void PrintRunCounts(const admin::NodeStatus& node) {
  std::vector<Row> rows{{"APPLICATION", "OPEN-RUNS", "HELD", "COMPLETED", "FAILED", "CANCELLED"}};
  for (const Application& application : node.applications()) {
    if (!application.has_runs()) continue;
    const wire::RunCounts& runs = application.runs();
    rows.push_back({application.settings().name(), absl::StrCat(runs.open()), absl::StrCat(runs.held()),
                    absl::StrCat(runs.completed()), absl::StrCat(runs.failed()),
                    absl::StrCat(runs.cancelled())});
  }
  PrintUnlessEmpty(std::move(rows));
}

view::JsonObject RunCountsJson(const wire::RunCounts& runs) {
  view::JsonObject json;
  json.Number("open", runs.open()).Number("held", runs.held()).Number("started", runs.started());
  return json.Number("completed", runs.completed())
      .Number("failed", runs.failed())
      .Number("cancelled", runs.cancelled());
}

void PrintWarnings(const admin::NodeStatus& node) {
  bool is_first = true;
  for (const Application& application : node.applications()) {
    for (const std::string& warning : application.warnings()) {
      if (std::exchange(is_first, false)) Print("");
      Print(view::Printable(absl::StrCat("WARNING: ", application.settings().name(), ": ", warning)));
    }
  }
}

void PrintMainSettings(const admin::NodeStatus& node) {
  std::vector<Row> rows{Joined({"APPLICATION", "ORIGIN"}, SettingHeadings("main"), {"SUBSCRIPTIONS"})};
  for (const Application& application : node.applications()) {
    rows.push_back(Joined({application.settings().name(), OriginName(application)},
                          SettingCells("main", application.settings()), {SubscriptionsText(application)}));
  }
  PrintTable(std::move(rows));
}

void PrintAccessSettings(const admin::NodeStatus& node) {
  std::vector<Row> rows{Joined({"APPLICATION"}, SettingHeadings("access"))};
  for (const Application& application : node.applications()) {
    const Row cells = SettingCells("access", application.settings());
    if (!std::ranges::all_of(cells, &std::string::empty))
      rows.push_back(Joined({application.settings().name()}, cells));
  }
  PrintUnlessEmpty(std::move(rows));
}

void PrintOtherSettings(const admin::NodeStatus& node) {
  std::vector<Row> rows{{"APPLICATION", "SETTING", "VALUE"}};
  for (const Application& application : node.applications()) {
    for (Row& row : OtherSettingRows(application.settings())) rows.push_back(std::move(row));
  }
  PrintUnlessEmpty(std::move(rows));
}

view::JsonObject ApplicationJson(const Application& application) {
  std::vector<view::JsonObject> services;
  for (const wire::HostedService& service : application.services()) {
    services.push_back(view::JsonObject().Text("name", service.name()).Text("version", service.version()));
  }
  view::JsonObject json;
  json.Text("name", application.settings().name()).Text("origin", OriginName(application));
  json.Flag("paused", application.paused()).Number("instances", application.instances());
  json.Number("messages", application.messages()).Number("bytes", application.bytes());
  json.Number("running", application.running()).Number("delayed", application.delayed());
  json.Number("dead", application.dead()).Number("handled", application.handled());
  json.Time("oldest_at", application.oldest_at_ms()).Number("accepted", application.accepted());
  json.Number("retried", application.retried()).Number("direct_calls", application.direct_calls());
  if (application.open_streams() > 0) json.Number("open_streams", application.open_streams());
  if (application.unseen() > 0) json.Number("unseen", application.unseen());
  if (application.dropped() > 0) json.Number("dropped", application.dropped());
  if (application.has_runs()) json.Object("runs", RunCountsJson(application.runs()));
  if (!application.warnings().empty())
    json.Texts("warnings", {application.warnings().begin(), application.warnings().end()});
  json.Objects("connected", view::EachAsJson(application.connected(), InstanceJson));
  json.Objects("endpoints", EndpointsJson(application));
  json.Objects("subscriptions", view::EachAsJson(application.subscriptions(), SubscriptionJson));
  return json.Objects("services", services).Object("settings", SettingsJson(application.settings()));
}

// As in "Stock (paused)".
std::string NameWithState(const admin::NodeStatus& node, const Application& application) {
  const std::string& name = application.settings().name();
  return absl::StrCat(name, application.paused() ? " (paused)" : "",
                      HasPartialCounts(node, name) ? " (incomplete)" : "");
}

}  // namespace

std::vector<view::JsonObject> ApplicationsJson(const admin::NodeStatus& node) {
  return view::EachAsJson(node.applications(), [&](const Application& application) {
    view::JsonObject json = ApplicationJson(application);
    AddPartitioned(node, application.settings().name(), json);
    return json;
  });
}

void PrintQueues(const admin::NodeStatus& node) {
  std::vector<Row> rows{
      {"APPLICATION", "INSTANCES", "MESSAGES", "SIZE", "RUNNING", "DELAYED", "DEAD", "HANDLED", "SERVICES"}};
  for (const Application& application : node.applications()) {
    rows.push_back({NameWithState(node, application), absl::StrCat(application.instances()),
                    absl::StrCat(application.messages()), view::SizeText(application.bytes()),
                    absl::StrCat(application.running()), absl::StrCat(application.delayed()),
                    absl::StrCat(application.dead()), absl::StrCat(application.handled()),
                    ServicesText(application)});
  }
  if (rows.size() > 1) PrintTable(std::move(rows));
  PrintShares(node);
  PrintEndpoints(node);
  PrintUnseenAndDropped(node);
  PrintRunCounts(node);
  PrintWarnings(node);
}

void PrintSettings(const admin::NodeStatus& node) {
  PrintMainSettings(node);
  PrintShares(node);
  PrintAccessSettings(node);
  PrintEndpoints(node);
  PrintOtherSettings(node);
}

}  // namespace waybill::cli
