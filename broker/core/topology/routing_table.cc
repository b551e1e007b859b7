#include "broker/core/topology/routing_table.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/common/suggestion.h"
#include "rpc/wire/names.h"
#include "waybill/wire.pb.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxNamesInError = 20;

// For each node that has sent a profile: its links, and whether each is up.
using ReportedLinks = std::map<std::string, std::map<std::string, bool>>;

void Join(RoutingTable::Graph& graph, const std::string& a, const std::string& b) {
  graph[a].insert(b);
  graph[b].insert(a);
}

ReportedLinks GatherReportedLinks(const std::string& self, const std::map<std::string, bool>& neighbours,
                                  const Adverts& adverts) {
  ReportedLinks reported;
  for (const auto& [node, profile] : adverts.profiles()) {
    std::map<std::string, bool>& links = reported[node];
    for (const wire::Profile::Link& link : profile.links()) links[link.node()] = link.up();
  }
  reported[self] = neighbours;
  // A neighbour that is connected has agreed to the link, whatever it last said.
  for (const auto& [node, up] : neighbours) {
    if (up && reported.contains(node)) reported[node][self] = true;
  }
  return reported;
}

void AddReportedLinks(const ReportedLinks& reported, RoutingTable::Graph& declared,
                      RoutingTable::Graph& live) {
  for (const auto& [node, links] : reported) {
    for (const auto& [other, up] : links) {
      const auto others = reported.find(other);
      const bool silent = others == reported.end();
      if (!silent && !others->second.contains(node)) continue;
      Join(declared, node, other);
      if (up && (silent || others->second.at(node))) Join(live, node, other);
    }
  }
}

void AddConfiguredLinks(const TopologyConfig& config, const ReportedLinks& reported,
                        RoutingTable::Graph& declared) {
  for (const admin::NodeSettings* node : config.Nodes()) {
    if (wire::IsFleet(node->name()) || reported.contains(node->name())) continue;
    for (const std::string& link : node->links()) {
      if (!wire::IsFleet(link) && !reported.contains(link)) Join(declared, node->name(), link);
    }
  }
}

}  // namespace

RoutingTable::RoutingTable(const std::string& self, const std::map<std::string, bool>& neighbours,
                           const TopologyConfig& config, const Adverts& adverts)
    : self_(self) {
  const ReportedLinks reported = GatherReportedLinks(self, neighbours, adverts);
  Graph declared;
  Graph live;
  AddReportedLinks(reported, declared, live);
  AddConfiguredLinks(config, reported, declared);
  std::set<std::string> leaves;
  for (const auto& [node, up] : neighbours) {
    if (config.IsLeaf(node)) leaves.insert(node);
  }
  declared_ = ShortestPaths(self, declared, leaves);
  live_ = ShortestPaths(self, live, leaves);
  all_leaves_ = std::move(leaves);
  for (const auto& [node, profile] : adverts.profiles()) {
    for (const wire::Profile::Link& link : profile.links()) {
      if (link.leaf()) all_leaves_.insert(link.node());
    }
  }

  for (const auto& [node, way] : declared_) known_[node] = declared[node];
  for (const auto& [node, up] : neighbours) known_.try_emplace(node);
  for (const admin::NodeSettings* node : config.Nodes()) {
    if (!wire::IsFleet(node->name())) known_.try_emplace(node->name(), declared[node->name()]);
  }
}

RoutingTable::Hops RoutingTable::ShortestPaths(const std::string& from, const Graph& graph,
                                               const std::set<std::string>& leaves) {
  Hops ways{{from, {}}};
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

absl::Status RoutingTable::CheckKnown(std::string_view node) const {
  if (known_.contains(node)) return absl::OkStatus();
  const std::string hint =
      wire::DidYouMean(node, NamesNear(known_, node, [](const auto& /*links*/) { return true; }));
  std::vector<std::string> names;
  for (auto known = known_.begin(); known != known_.end() && names.size() < kMaxNamesInError; ++known)
    names.push_back(known->first);
  if (known_.size() > names.size())
    names.push_back(absl::StrCat("and ", known_.size() - names.size(), " more"));
  return absl::NotFoundError(absl::StrCat("no node ", wire::Quoted(node),
                                          " is known (known nodes: ", absl::StrJoin(names, ", "), ")", hint));
}

const std::string& RoutingTable::NextHop(std::string_view node, bool pinned) const {
  static const std::string none;
  const Hops& ways = HopsTo(node, pinned);
  const auto way = ways.find(node);
  return way == ways.end() ? none : way->second.next_hop;
}

std::vector<std::string> RoutingTable::Path(std::string_view node, bool pinned) const {
  return PathIn(HopsTo(node, pinned), node);
}

std::vector<std::string> RoutingTable::RelaysFrom(const std::string& node) const {
  std::vector<std::string> path = PathIn(ShortestPaths(node, known_, all_leaves_), self_);
  std::erase(path, self_);
  return path;
}

std::vector<std::string> RoutingTable::PathIn(const Hops& ways, std::string_view node) {
  std::vector<std::string> path;
  for (auto way = ways.find(node); way != ways.end() && !way->second.previous.empty();
       way = ways.find(way->second.previous)) {
    path.push_back(way->first);
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace waybill::core
