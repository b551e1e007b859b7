// What a node's status says of partitioned applications.
#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "broker/core/partitions/partitions.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

struct PartitionContext;

// Adds this node's own shares to a status that is otherwise complete.
void DescribePartitions(const Partitions& partitions, const admin::GetStatus& request,
                        admin::NodeStatus& status);

// The nodes whose shares make up the application's totals.
std::set<std::string> NodesInStatus(const PartitionContext& context);

using StatusByNode = std::map<std::string, absl::StatusOr<admin::NodeStatus>>;

// Replaces this node's counts in `status` with the totals, and its share with those of all nodes.
void AddPartitionTotals(const Partitions& partitions, const StatusByNode& statuses,
                        admin::NodeStatus& status);

}  // namespace waybill::core
