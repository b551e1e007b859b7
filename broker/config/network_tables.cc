#include "broker/config/network_tables.h"

#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"

namespace waybill::config {
namespace {

using admin::RouteSettings;

constexpr int64_t kMaxWeight = 1'000'000;

absl::Status CheckRouteName(std::string_view name) { return wire::CheckName("route", name); }

// Checks one value by putting it into an otherwise valid route, so that an error gets that value's line.
absl::Status CheckInValidRoute(absl::FunctionRef<void(RouteSettings::Filter&, RouteSettings::Target&)> set) {
  RouteSettings route;
  route.set_name("route");
  route.add_to()->set_address("Application");
  set(*route.add_match(), *route.mutable_to(0));
  return wire::CheckSettings(route);
}

void ReadNode(Section& table, admin::NodeSettings& node) {
  const auto check_address = [&](std::string_view address) {
    if (address.empty()) return absl::InvalidArgumentError("it is empty; leave it out if the node dials out");
    admin::NodeSettings probe;
    probe.set_name(node.name().empty() ? "node" : node.name());
    probe.set_address(std::string(address));
    return wire::CheckSettings(probe);
  };
  const auto check_link = [&](std::string_view link) {
    return link == node.name() ? absl::InvalidArgumentError("a node cannot link to itself")
                               : wire::CheckNodePattern(link);
  };
  node.set_address(table.Text("address", check_address).value_or(""));
  for (const std::string& link : table.List("links", check_link)) node.add_links(link);
  if (const std::optional<bool> leaf = table.Flag("leaf")) node.set_leaf(*leaf);
}

void ReadCondition(Section& table, std::string_view key, std::string* (RouteSettings::Filter::*field)(),
                   RouteSettings::Filter& filter) {
  const auto check = [&](std::string_view text) {
    if (text.empty()) return absl::InvalidArgumentError("it is empty; leave it out to match any");
    return CheckInValidRoute([&](RouteSettings::Filter& probe, auto&) { *(probe.*field)() = text; });
  };
  if (const std::optional<std::string> text = table.Text(key, check)) *(filter.*field)() = *text;
}

void ReadFilter(Section& table, RouteSettings::Filter& filter) {
  using Filter = RouteSettings::Filter;
  ReadCondition(table, "to_node", &Filter::mutable_to_node, filter);
  ReadCondition(table, "to_application", &Filter::mutable_to_application, filter);
  ReadCondition(table, "from_node", &Filter::mutable_from_node, filter);
  ReadCondition(table, "from_application", &Filter::mutable_from_application, filter);
  ReadCondition(table, "method", &Filter::mutable_method, filter);
  const std::optional<std::string> word = table.Word("delivery", {"persistent", "transient", "direct"});
  if (wire::Rule rule{}; word && wire::Rule_Parse(absl::AsciiStrToUpper(*word), &rule))
    filter.set_delivery(rule);
}

void ReadTarget(Section& table, RouteSettings::Target& target) {
  const auto check = [](std::string_view address) {
    return CheckInValidRoute(
        [&](auto&, RouteSettings::Target& probe) { probe.set_address(std::string(address)); });
  };
  table.Require("address");
  target.set_address(table.Text("address", check).value_or(""));
  target.set_weight(static_cast<uint32_t>(table.Integer("weight", 1, kMaxWeight).value_or(0)));
}

void ReadRoute(Section& table, RouteSettings& route) {
  for (const std::string& node : table.List("nodes", wire::CheckNodePattern)) route.add_nodes(node);
  table.Require("match");
  table.Tables("match", [&](Section& filter) { ReadFilter(filter, *route.add_match()); });
  const std::optional<std::string> word = table.Word("distribution", {"sequential", "random", "all"});
  if (RouteSettings::Distribution distribution{};
      word && RouteSettings::Distribution_Parse(absl::AsciiStrToUpper(*word), &distribution)) {
    route.set_distribution(distribution);
  }
  table.Require("to");
  table.Tables("to", [&](Section& target) { ReadTarget(target, *route.add_to()); });
  table.CheckWhole(wire::CheckSettings(route));
}

}  // namespace

absl::Status CheckNodeName(std::string_view name) {
  absl::Status status = wire::CheckName("node", name);
  status.Update(wire::CheckNodePattern(name));
  return status;
}

void ReadNetwork(Section& top, core::Settings& settings) {
  std::set<std::string> nodes;
  top.Tables("node", [&](Section& table) {
    admin::NodeSettings& node = settings.nodes.emplace_back();
    node.set_name(table.UniqueName(wire::CheckNodePattern, nodes));
    ReadNode(table, node);
  });
  std::set<std::string> routes;
  top.Tables("route", [&](Section& table) {
    RouteSettings& route = settings.routes.emplace_back();
    route.set_name(table.UniqueName(CheckRouteName, routes));
    ReadRoute(table, route);
  });
}

}  // namespace waybill::config
