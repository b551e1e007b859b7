#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/admin.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Lists and moves partitions, and makes other admin requests treat a partitioned application as one.
class PartitionRequests {
 public:
  struct Deps {
    const Settings& settings;
    Network& network;
    const Partitions& partitions;
  };

  // A question that names the node which is to answer it.
  struct Redirect {
    wire::Question question;
    AdminResponder responder;
  };

  explicit PartitionRequests(const Deps& deps) : deps_(deps) {}

  absl::StatusOr<admin::Response> Ask(const admin::Request& request);

  // For a request about a partitioned application that names no node. One about a key goes to the key's
  // owner. A listing goes to each node in turn, and its cursor says which is next. A pause goes to all.
  // Nothing if the request needs no change. It fails if it asks this node about a key that is not here.
  absl::StatusOr<std::optional<Redirect>> Direct(const wire::Question& question,
                                                 const AdminResponder& responder);

 private:
  // By partition: the node that is to have it.
  using Plan = std::vector<std::string>;

  absl::StatusOr<Plan> PlanFor(const admin::Request& request, PartitionedApplication& application,
                               const admin::PartitionMap& map);
  absl::Status CheckMove(PartitionedApplication& application, const std::string& owner,
                         const std::string& to);
  absl::StatusOr<std::string> OwnerOf(PartitionedApplication& application,
                                      const std::vector<std::string>& keys, bool is_for_this_node) const;

  const Deps deps_;
};

}  // namespace waybill::core
