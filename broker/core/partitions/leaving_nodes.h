// When a node that has been taken out of an application's `nodes` may be switched off.
#pragma once

#include "broker/core/partitions/partition_context.h"
#include "waybill/admin.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// These are for a node with a map.

// Whether this node has had partitions, and is no longer listed.
bool IsLeaving(const PartitionContext& context);
// Adds what this node is still needed for, if it is leaving.
void AddOwnLeaving(const PartitionContext& context, admin::PartitionMap& map);
// Adds what the other leaving nodes have said of themselves.
void AddOthersLeaving(const PartitionContext& context, admin::PartitionMap& map);
// Adds the leaving nodes through which this node no longer sends.
void AddBypasses(const PartitionContext& context, wire::PartitionAdvert& advert);

}  // namespace waybill::core
