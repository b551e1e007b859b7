#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/effects.h"
#include "broker/core/settings.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// The nodes, links and routes that this node's operator has declared: in the file, or through the admin API.
class TopologyConfig {
 public:
  struct Deps {
    const Settings& settings;
    Effects& effects;
  };

  TopologyConfig(const Deps& deps, storage::AddedTopology added) : deps_(deps), added_(std::move(added)) {}

  // The file's first.
  std::vector<const admin::NodeSettings*> Nodes() const;
  std::vector<admin::DeclaredNode> DeclaredNodes() const;
  std::vector<admin::RouteStatus> Routes() const;

  // Whether a link between the two is declared, by name or by fleet.
  bool Links(const std::string& a, const std::string& b) const;
  // Whether the link is declared with both their names.
  bool LinksByName(const std::string& a, const std::string& b) const;
  std::string AddressOf(const std::string& node) const;
  // Whether a neighbour may send only in its own name.
  bool IsLeaf(const std::string& node) const;

  absl::Status AddNode(const admin::NodeSettings& node);
  absl::Status RemoveNode(const std::string& name);
  absl::Status ChangeLink(const std::string& from, const std::string& to, bool remove);
  absl::Status AddRoute(const admin::RouteSettings& route);
  absl::Status RemoveRoute(const std::string& name);

 private:
  absl::Status Save();

  const Deps deps_;
  storage::AddedTopology added_;
};

}  // namespace waybill::core
