#include "broker/core/network/atlas.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxNamesInError = 20;

// For each node that has spoken: its links, and whether each is up.
using Claims = std::map<std::string, std::map<std::string, bool>>;

void Join(Atlas::Graph& graph, const std::string& a, const std::string& b) {
  graph[a].insert(b);
  graph[b].insert(a);
}

Claims GatherClaims(const std::string& self, const std::map<std::string, bool>& neighbours,
                    const Adverts& adverts) {
  Claims claims;
  for (const auto& [node, profile] : adverts.profiles()) {
    std::map<std::string, bool>& links = claims[node];
    for (const wire::Profile::Link& link : profile.links()) links[link.node()] = link.up();
  }
  claims[self] = neighbours;
  // A neighbour that is connected has agreed to the link, whatever it last said.
  for (const auto& [node, up] : neighbours) {
    if (up && claims.contains(node)) claims[node][self] = true;
  }
  return claims;
}

void AddClaimedLinks(const Claims& claims, Atlas::Graph& declared, Atlas::Graph& live) {
  for (const auto& [node, links] : claims) {
    for (const auto& [other, up] : links) {
      const auto others = claims.find(other);
      const bool silent = others == claims.end();
      if (!silent && !others->second.contains(node)) continue;
      Join(declared, node, other);
      if (up && (silent || others->second.at(node))) Join(live, node, other);
    }
  }
}

void AddPlannedLinks(const Plan& plan, const Claims& claims, Atlas::Graph& declared) {
  for (const admin::NodeSettings* node : plan.Nodes()) {
    if (wire::IsFleet(node->name()) || claims.contains(node->name())) continue;
    for (const std::string& link : node->links()) {
      if (!wire::IsFleet(link) && !claims.contains(link)) Join(declared, node->name(), link);
    }
  }
}

}  // namespace

Atlas::Atlas(const std::string& self, const std::map<std::string, bool>& neighbours, const Plan& plan,
             const Adverts& adverts) {
  const Claims claims = GatherClaims(self, neighbours, adverts);
  Graph declared;
  Graph live;
  AddClaimedLinks(claims, declared, live);
  AddPlannedLinks(plan, claims, declared);
  std::set<std::string> leaves;
  for (const auto& [node, up] : neighbours) {
    if (plan.IsLeaf(node)) leaves.insert(node);
  }
  declared_ = Explore(self, declared, leaves);
  live_ = Explore(self, live, leaves);

  for (const auto& [node, way] : declared_) known_[node] = declared[node];
  for (const auto& [node, up] : neighbours) known_.try_emplace(node);
  for (const admin::NodeSettings* node : plan.Nodes()) {
    if (!wire::IsFleet(node->name())) known_.try_emplace(node->name(), declared[node->name()]);
  }
}

Atlas::Ways Atlas::Explore(const std::string& from, const Graph& graph, const std::set<std::string>& leaves) {
  Ways ways{{from, {}}};
  for (std::deque<std::string> frontier{from}; !frontier.empty(); frontier.pop_front()) {
    const std::string& node = frontier.front();
    const auto neighbours = graph.find(node);
    if (neighbours == graph.end() || leaves.contains(node)) continue;
    for (const std::string& next : neighbours->second) {
      if (ways.contains(next)) continue;
      ways[next] = {.next_hop = node == from ? next : ways[node].next_hop, .previous = node};
      frontier.push_back(next);
    }
  }
  return ways;
}

absl::Status Atlas::CheckKnown(std::string_view node) const {
  if (known_.contains(node)) return absl::OkStatus();
  std::vector<std::string> names;
  names.reserve(known_.size());
  for (const auto& [name, links] : known_) names.push_back(name);
  const std::string hint = wire::DidYouMean(node, names);
  if (names.size() > kMaxNamesInError) {
    names.resize(kMaxNamesInError);
    names.push_back(absl::StrCat("and ", known_.size() - kMaxNamesInError, " more"));
  }
  return absl::NotFoundError(absl::StrCat("no node ", wire::Quoted(node),
                                          " is known (known nodes: ", absl::StrJoin(names, ", "), ")", hint));
}

const std::string& Atlas::NextHop(std::string_view node, bool pinned) const {
  static const std::string none;
  const Ways& ways = WaysTo(node, pinned);
  const auto way = ways.find(node);
  return way == ways.end() ? none : way->second.next_hop;
}

std::vector<std::string> Atlas::Path(std::string_view node, bool pinned) const {
  const Ways& ways = WaysTo(node, pinned);
  std::vector<std::string> path;
  for (auto way = ways.find(node); way != ways.end() && !way->second.previous.empty();
       way = ways.find(way->second.previous)) {
    path.push_back(way->first);
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace waybill::core
