#include "broker/core/topology/topology_config.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "broker/core/common/settings_revision.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"
#include "waybill/admin.pb.h"

namespace waybill::core {
namespace {

constexpr int kMaxAdded = 10'000;

template <typename Matches>
bool Declares(const admin::NodeSettings& node, const std::string& a, const std::string& b, Matches matches) {
  return std::ranges::any_of(node.links(), [&](const std::string& link) {
    return (matches(node.name(), a) && matches(link, b)) || (matches(node.name(), b) && matches(link, a));
  });
}

template <typename Items, typename Predicate>
bool EraseIf(Items& items, Predicate predicate) {
  const auto rest = std::remove_if(items.begin(), items.end(), predicate);
  const bool any = rest != items.end();
  items.erase(rest, items.end());
  return any;
}

bool Unlink(admin::NodeSettings& node, const std::string& other) {
  return EraseIf(*node.mutable_links(), [&](const std::string& link) { return link == other; });
}

absl::Status InFile(const std::string& what) {
  return absl::FailedPreconditionError(absl::StrCat(what, " is in the configuration file; change it there"));
}

absl::Status TooMany() {
  return absl::ResourceExhaustedError(
      absl::StrCat("at most ", kMaxAdded, " nodes and as many routes can be added"));
}

}  // namespace

std::vector<const admin::NodeSettings*> TopologyConfig::Nodes() const {
  std::vector<const admin::NodeSettings*> nodes;
  nodes.reserve(deps_.settings.nodes.size() + added_.nodes_size());
  for (const admin::NodeSettings& node : deps_.settings.nodes) nodes.push_back(&node);
  for (const admin::NodeSettings& node : added_.nodes()) nodes.push_back(&node);
  return nodes;
}

std::vector<admin::DeclaredNode> TopologyConfig::DeclaredNodes() const {
  std::vector<admin::DeclaredNode> nodes;
  for (const admin::NodeSettings& node : deps_.settings.nodes) {
    *nodes.emplace_back().mutable_settings() = node;
    nodes.back().set_from_file(true);
  }
  for (const admin::NodeSettings& node : added_.nodes()) {
    *nodes.emplace_back().mutable_settings() = node;
    nodes.back().set_revision(RevisionOf(node));
  }
  return nodes;
}

std::vector<admin::RouteStatus> TopologyConfig::Routes() const {
  std::vector<admin::RouteStatus> routes;
  for (const admin::RouteSettings& route : deps_.settings.routes) {
    *routes.emplace_back().mutable_settings() = route;
    routes.back().set_from_file(true);
  }
  for (const admin::RouteSettings& route : added_.routes()) *routes.emplace_back().mutable_settings() = route;
  return routes;
}

bool TopologyConfig::Links(const std::string& a, const std::string& b) const {
  return a != b && std::ranges::any_of(
                       Nodes(), [&](const auto* node) { return Declares(*node, a, b, wire::NodeMatches); });
}

bool TopologyConfig::LinksByName(const std::string& a, const std::string& b) const {
  return std::ranges::any_of(Nodes(),
                             [&](const auto* node) { return Declares(*node, a, b, std::equal_to()); });
}

std::string TopologyConfig::AddressOf(const std::string& node) const {
  for (const admin::NodeSettings* declared : Nodes()) {
    if (declared->name() == node && !declared->address().empty()) return declared->address();
  }
  return "";
}

bool TopologyConfig::IsLeaf(const std::string& node) const {
  if (!deps_.settings.links_are_proved) return false;
  std::optional<bool> by_fleet;
  for (const admin::NodeSettings* entry : Nodes()) {
    if (!entry->has_leaf() || !wire::NodeMatches(entry->name(), node)) continue;
    if (entry->name() == node) return entry->leaf();
    by_fleet = by_fleet.value_or(entry->leaf());
  }
  return by_fleet.value_or(AddressOf(node).empty());
}

absl::Status TopologyConfig::AddNode(const admin::NodeSettings& node) {
  if (absl::Status valid = wire::CheckSettings(node); !valid.ok()) return valid;
  const auto in_file = std::ranges::find(deps_.settings.nodes, node.name(), &admin::NodeSettings::name);
  if (in_file != deps_.settings.nodes.end() && !in_file->address().empty() && !node.address().empty()) {
    return InFile(absl::StrCat("the address of node \"", node.name(), "\""));
  }
  const auto existing = std::ranges::find(*added_.mutable_nodes(), node.name(), &admin::NodeSettings::name);
  const bool is_new = existing == added_.mutable_nodes()->end();
  if (is_new && added_.nodes_size() >= kMaxAdded) return TooMany();
  admin::NodeSettings& added = is_new ? *added_.add_nodes() : *existing;
  for (const std::string& link : node.links()) Unlink(added, link);
  added.MergeFrom(node);
  return Save();
}

absl::Status TopologyConfig::RemoveNode(const std::string& name) {
  for (const admin::NodeSettings& node : deps_.settings.nodes) {
    if (node.name() == name || std::ranges::count(node.links(), name) > 0)
      return InFile(absl::StrCat("node \"", name, "\""));
  }
  bool found = EraseIf(*added_.mutable_nodes(), [&](const auto& node) { return node.name() == name; });
  for (admin::NodeSettings& node : *added_.mutable_nodes()) found |= Unlink(node, name);
  return found ? Save()
               : absl::NotFoundError(absl::StrCat("no node ", wire::Quoted(name), " was added here"));
}

absl::Status TopologyConfig::ChangeLink(const std::string& from, const std::string& to, bool remove) {
  if (!remove) {
    admin::NodeSettings node;
    node.set_name(from);
    node.add_links(to);
    return AddNode(node);
  }
  const std::string link = absl::StrCat("link between ", wire::Quoted(from), " and ", wire::Quoted(to));
  for (const admin::NodeSettings& node : deps_.settings.nodes) {
    if (Declares(node, from, to, wire::NodeMatches)) return InFile("the " + link);
  }
  bool found = false;
  for (admin::NodeSettings& node : *added_.mutable_nodes()) {
    if (node.name() == from) found |= Unlink(node, to);
    if (node.name() == to) found |= Unlink(node, from);
  }
  return found ? Save() : absl::NotFoundError(absl::StrCat("no ", link, " was added here"));
}

absl::Status TopologyConfig::AddRoute(const admin::RouteSettings& route) {
  if (absl::Status valid = wire::CheckSettings(route); !valid.ok()) return valid;
  if (std::ranges::count(deps_.settings.routes, route.name(), &admin::RouteSettings::name) > 0) {
    return InFile(absl::StrCat("route \"", route.name(), "\""));
  }
  const auto existing =
      std::ranges::find(*added_.mutable_routes(), route.name(), &admin::RouteSettings::name);
  const bool is_new = existing == added_.mutable_routes()->end();
  if (is_new && added_.routes_size() >= kMaxAdded) return TooMany();
  (is_new ? *added_.add_routes() : *existing) = route;
  return Save();
}

absl::Status TopologyConfig::RemoveRoute(const std::string& name) {
  if (EraseIf(*added_.mutable_routes(), [&](const auto& route) { return route.name() == name; }))
    return Save();
  std::vector<std::string> known;
  for (const admin::RouteStatus& route : Routes()) known.push_back(route.settings().name());
  if (std::ranges::count(known, name) > 0) return InFile(absl::StrCat("route \"", name, "\""));
  return absl::NotFoundError(absl::StrCat("no route ", wire::Quoted(name), wire::DidYouMean(name, known)));
}

absl::Status TopologyConfig::Save() {
  deps_.effects.Put(records::Prefix(records::Kind::kAdded), added_);
  return absl::OkStatus();
}

}  // namespace waybill::core
