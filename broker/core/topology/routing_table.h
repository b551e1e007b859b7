#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/topology/adverts.h"
#include "broker/core/topology/topology_config.h"

namespace waybill::core {

// The network as this node sees it at one moment, with the shortest path to each node.
//
// What nodes say of their own links comes first. The configuration fills in for nodes that have said nothing
// yet. Of equally short paths the one through the node whose name sorts first wins, on every node alike.
class RoutingTable {
 public:
  RoutingTable() = default;
  // `neighbours` says which of this node's own links are up.
  RoutingTable(const std::string& self, const std::map<std::string, bool>& neighbours,
               const TopologyConfig& config, const Adverts& adverts);

  // NOT_FOUND with the known names, unless the node is declared or linked to the network.
  absl::Status CheckKnown(std::string_view node) const;
  bool IsReachable(std::string_view node) const { return live_.contains(node); }

  // The neighbour that leads to `node`, or an empty name. It takes a path that is up if there is one, and
  // otherwise the path that is declared. A `pinned` message always takes that one, to keep its order.
  const std::string& NextHop(std::string_view node, bool pinned) const;
  std::vector<std::string> Path(std::string_view node, bool pinned) const;
  // The nodes that relay a pinned message from `node` to this one. Where paths are equally short, they need
  // not be those of the path back.
  std::vector<std::string> RelaysFrom(const std::string& node) const;

  // Each known node with its neighbours.
  using Graph = std::map<std::string, std::set<std::string>, std::less<>>;
  const Graph& graph() const { return known_; }

 private:
  struct Hop {
    std::string next_hop;
    // The node before the last.
    std::string previous;
  };
  using Hops = std::map<std::string, Hop, std::less<>>;

  static Hops ShortestPaths(const std::string& from, const Graph& graph, const std::set<std::string>& leaves);
  static std::vector<std::string> PathIn(const Hops& ways, std::string_view node);
  const Hops& HopsTo(std::string_view node, bool pinned) const {
    return !pinned && IsReachable(node) ? live_ : declared_;
  }

  std::string self_;
  Graph known_;
  // Those of other nodes too.
  std::set<std::string> all_leaves_;
  Hops live_;
  Hops declared_;
};

}  // namespace waybill::core
