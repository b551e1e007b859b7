#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Lists and moves partitions.
class PartitionRequests {
 public:
  struct Deps {
    const Settings& settings;
    Network& network;
    const Partitions& partitions;
  };

  explicit PartitionRequests(const Deps& deps) : deps_(deps) {}

  absl::StatusOr<admin::Response> Ask(const admin::Request& request);

 private:
  // By partition: the node that is to have it.
  using Plan = std::vector<std::string>;

  absl::StatusOr<Plan> PlanFor(const admin::Request& request, PartitionedApplication& application,
                               const admin::PartitionMap& map);
  absl::Status CheckMove(PartitionedApplication& application, const std::string& owner,
                         const std::string& to);

  const Deps deps_;
};

}  // namespace waybill::core
