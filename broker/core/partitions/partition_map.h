// How a node comes by its map of an application's partitions, keeps it current, and shows it.
#pragma once

#include <cstdint>
#include <string>

#include "broker/core/partitions/partition_context.h"
#include "waybill/admin.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Takes the first map, from the node that has made it or from one that has heard of it.
void AdoptMap(PartitionContext& context, const wire::PartitionAdvert& advert);
// Takes whatever that node's advert knows better.
void LearnFrom(PartitionContext& context, const std::string& node);

// This node has no more part in the partition, and erases what it has of it.
void DiscardPartition(PartitionContext& context, uint32_t number);
// This node is the partition's owner, and its store lacks it.
void MarkLost(PartitionContext& context, uint32_t number);
// A lost partition runs again, with whatever the store has of it.
void AcceptLoss(PartitionContext& context, const Control& move);
// The alarm stands for as long as a partition is lost.
void UpdateLostAlarm(const PartitionContext& context);

// The map, with the moves that this node knows of by itself.
admin::PartitionMap OwnMap(const PartitionContext& context);
// The same with the moves that the other owners have advertised.
admin::PartitionMap FullMap(const PartitionContext& context);

}  // namespace waybill::core
