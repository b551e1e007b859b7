#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/network/adverts.h"
#include "broker/core/network/plan.h"

namespace waybill::core {

// The network as this node sees it at one moment, with the shortest way to each node.
//
// What nodes say of their own links comes first. The plan fills in for nodes that have said nothing yet.
// Of equally short ways the one through the first name wins, on every node alike.
class Atlas {
 public:
  Atlas() = default;
  // `neighbours` says which of this node's own links are up.
  Atlas(const std::string& self, const std::map<std::string, bool>& neighbours, const Plan& plan,
        const Adverts& adverts);

  // NOT_FOUND with the known names, unless the node is declared or linked to the network.
  absl::Status CheckKnown(std::string_view node) const;
  bool IsReachable(std::string_view node) const { return live_.contains(node); }

  // The neighbour that leads to `node`, or an empty name. It takes a way that is up if there is one, and
  // otherwise the way that is declared. A `pinned` message always takes that one, to keep its order.
  const std::string& NextHop(std::string_view node, bool pinned) const;
  std::vector<std::string> Path(std::string_view node, bool pinned) const;

  // Each known node with its neighbours.
  using Graph = std::map<std::string, std::set<std::string>, std::less<>>;
  const Graph& graph() const { return known_; }

 private:
  struct Way {
    std::string next_hop;
    // The node before the last.
    std::string previous;
  };
  using Ways = std::map<std::string, Way, std::less<>>;

  static Ways Explore(const std::string& from, const Graph& graph, const std::set<std::string>& leaves);
  const Ways& WaysTo(std::string_view node, bool pinned) const {
    return !pinned && IsReachable(node) ? live_ : declared_;
  }

  Graph known_;
  Ways live_;
  Ways declared_;
};

}  // namespace waybill::core
