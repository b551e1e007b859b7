#include "cli/network.h"

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/output.h"
#include "rpc/wire/names.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

view::JsonObject LinkJson(const admin::LinkStatus& link) {
  view::JsonObject json;
  json.Text("node", link.node()).Text("address", link.address()).Flag("up", link.up());
  json.Number("messages", link.messages()).Number("bytes", link.bytes());
  if (!link.last_error().empty()) json.Text("last_error", link.last_error());
  return json;
}

view::JsonObject TransitJson(const admin::TransitStatus& transit) {
  view::JsonObject json;
  json.Text("name", transit.name());
  if (!transit.next_node().empty()) json.Text("next_node", transit.next_node());
  json.Number("messages", transit.messages()).Number("bytes", transit.bytes());
  if (transit.unseen() > 0) json.Number("unseen", transit.unseen());
  return json.Number("dead", transit.dead()).Time("oldest_at", transit.oldest_at_ms());
}

std::string WhyDown(const admin::LinkStatus& link) {
  if (link.up()) return "";
  if (!link.last_error().empty()) return link.last_error();
  return link.address().empty() ? "it has not dialled in" : "it has not answered yet";
}

void PrintLinks(const admin::NodeStatus& status) {
  std::vector<Row> rows{{"LINK", "STATE", "ADDRESS", "MESSAGES", "SIZE", "WHY"}};
  for (const admin::LinkStatus& link : status.links()) {
    rows.push_back({link.node(), link.up() ? "up" : "down", link.address(), absl::StrCat(link.messages()),
                    view::SizeText(link.bytes()), WhyDown(link)});
  }
  PrintTable(std::move(rows));
}

void PrintTransits(const admin::NodeStatus& status) {
  std::vector<Row> rows{{"WAITING-FOR", "VIA", "MESSAGES", "SIZE", "DEAD"}};
  for (const admin::TransitStatus& transit : status.transits()) {
    rows.push_back({transit.name(), transit.next_node(), absl::StrCat(transit.messages()),
                    view::SizeText(transit.bytes()), absl::StrCat(transit.dead())});
  }
  PrintTable(std::move(rows));
}

// The declared fleets, each with the nodes that are linked to it.
std::map<std::string, std::set<std::string>> FleetsOf(const admin::NodeStatus& status) {
  std::map<std::string, std::set<std::string>> fleets;
  for (const admin::DeclaredNode& declared : status.declared_nodes()) {
    const admin::NodeSettings& node = declared.settings();
    if (wire::IsFleet(node.name())) fleets[node.name()].insert(node.links().begin(), node.links().end());
    for (const std::string& link : node.links()) {
      if (wire::IsFleet(link)) fleets[link].insert(node.name());
    }
  }
  return fleets;
}

void PrintRefusedNodes(const admin::NodeStatus& status) {
  for (const std::string& node : status.refused_nodes())
    Print(view::Printable(
        absl::StrCat("node ", node, " dials, and is refused: no link to it is declared here")));
}

void PrintAlarms(const admin::NodeStatus& status) {
  for (const std::string& alarm : status.alarms()) Print("ALARM: " + view::Printable(alarm));
}

}  // namespace

view::JsonObject KnownNodeJson(const admin::KnownNode& node) {
  view::JsonObject json;
  json.Text("name", node.name()).Flag("reachable", node.reachable());
  if (!node.next_node().empty()) json.Text("next_node", node.next_node());
  json.Texts("links", {node.links().begin(), node.links().end()});
  return json.Texts("applications", {node.applications().begin(), node.applications().end()});
}

std::vector<view::JsonObject> FleetsJson(const admin::NodeStatus& status) {
  std::vector<view::JsonObject> fleets;
  for (const auto& [name, links] : FleetsOf(status)) {
    view::JsonObject& json = fleets.emplace_back();
    json.Text("name", name).Flag("fleet", true).Flag("reachable", false);
    json.Texts("links", {links.begin(), links.end()}).Texts("applications", {});
  }
  return fleets;
}

void AddNetwork(const admin::NodeStatus& status, view::JsonObject& json) {
  json.Objects("links", view::EachAsJson(status.links(), LinkJson));
  json.Objects("nodes", view::EachAsJson(status.nodes(), KnownNodeJson));
  json.Objects("transits", view::EachAsJson(status.transits(), TransitJson));
  if (!status.refused_nodes().empty())
    json.Texts("refused_nodes", {status.refused_nodes().begin(), status.refused_nodes().end()});
  json.Texts("alarms", {status.alarms().begin(), status.alarms().end()});
}

void PrintNodes(const admin::NodeStatus& status) {
  std::vector<Row> rows{{"NODE", "STATE", "VIA", "LINKS", "APPLICATIONS"}};
  for (const admin::KnownNode& node : status.nodes()) {
    const char* reach = node.reachable() ? "reachable" : "unreachable";
    rows.push_back({node.name(), node.name() == status.node() ? "this" : reach, node.next_node(),
                    absl::StrJoin(node.links(), ", "), absl::StrJoin(node.applications(), ", ")});
  }
  for (const auto& [name, links] : FleetsOf(status))
    rows.push_back({name, "fleet", "", absl::StrJoin(links, ", "), ""});
  PrintTable(std::move(rows));
}

void PrintNetwork(const admin::NodeStatus& status) {
  const auto paragraph = [&](bool wanted, void (*print)(const admin::NodeStatus&)) {
    if (!wanted) return;
    Print("");
    print(status);
  };
  paragraph(!status.links().empty(), PrintLinks);
  paragraph(status.nodes_size() > 1 || !FleetsOf(status).empty(), PrintNodes);
  paragraph(!status.refused_nodes().empty(), PrintRefusedNodes);
  paragraph(!status.transits().empty(), PrintTransits);
  paragraph(!status.alarms().empty(), PrintAlarms);
}

}  // namespace waybill::cli
