#include "broker/core/partitions/partition_map.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/leaving_nodes.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using HeardPartition = admin::PartitionMap::Partition;

bool HasValidMap(const wire::PartitionAdvert& advert) {
  const auto& partitions = advert.map().partitions();
  return advert.map_id() != 0 && !partitions.empty() &&
         std::cmp_less_equal(partitions.size(), wire::kMaxPartitions) &&
         std::ranges::all_of(partitions, [](const HeardPartition& partition) {
           return partition.epoch() > 0 && wire::CheckName("node", partition.owner()).ok();
         });
}

void StopSending(PartitionContext& context, uint32_t number) {
  context.partition(number).clear_wanted_by();
  if (context.record.has_outgoing() && context.record.outgoing().partition() == number)
    context.record.clear_outgoing();
}

void GiveUp(PartitionContext& context, uint32_t number) {
  context.deps.alarms.Raise(absl::StrCat("the store of this node has partitions of application \"",
                                         context.name,
                                         "\" that have moved on since; was it restored from a backup?"));
  DiscardPartition(context, number);
  StopSending(context, number);
  UpdateLostAlarm(context);
}

void BeginFirstEpoch(const PartitionContext& context, storage::Partition& partition) {
  partition.set_held_epoch(1);
  for (const std::string& holder : context.record.holders()) {
    if (holder != context.self()) partition.add_incoming()->set_from(holder);
  }
  partition.set_role(partition.incoming().empty() ? storage::Partition::ACTIVE
                                                  : storage::Partition::RECEIVING);
}

void LearnOwner(PartitionContext& context, uint32_t number, const HeardPartition& heard) {
  storage::Partition& partition = context.partition(number);
  if (heard.epoch() <= partition.epoch()) return;
  partition.set_owner(heard.owner());
  partition.set_epoch(heard.epoch());
  context.OnChanged();
  // Others name this node as an owner only after it has said so itself, so it has lost its store.
  if (heard.owner() == context.self()) {
    const bool has_all =
        partition.role() == storage::Partition::IMPORTING && partition.held_epoch() == heard.epoch();
    return has_all ? void() : MarkLost(context, number);
  }
  if (partition.role() == storage::Partition::NONE || partition.held_epoch() > heard.epoch()) return;
  if (partition.role() == storage::Partition::RECEIVING && partition.held_epoch() > 1) {
    partition.mutable_overtaken()->MergeFrom(partition.incoming());
    DiscardPartition(context, number);
  } else if (partition.held_epoch() < heard.epoch()) {
    GiveUp(context, number);
  }
}

std::string OwnMoveOf(const PartitionContext& context, const storage::Partition& partition) {
  if (partition.owner() != context.self() || partition.role() == storage::Partition::LOST) return "";
  if (!partition.handovers().empty() && partition.handovers().rbegin()->epoch() == partition.epoch())
    return partition.handovers().rbegin()->node();
  // In the first epoch, it may still wait for the holders.
  const bool is_gathering = partition.wanted_by().empty() && partition.role() != storage::Partition::ACTIVE;
  return is_gathering ? context.self() : partition.wanted_by();
}

}  // namespace

void DiscardPartition(PartitionContext& context, uint32_t number) {
  storage::Partition& partition = context.partition(number);
  partition.set_role(storage::Partition::NONE);
  partition.clear_incoming();
  partition.clear_wanted_by();
  partition.set_has_leftovers(true);
  context.OnChanged();
}

void MarkLost(PartitionContext& context, uint32_t number) {
  storage::Partition& partition = context.partition(number);
  partition.set_role(storage::Partition::LOST);
  partition.set_held_epoch(partition.epoch());
  partition.clear_has_leftovers();
  partition.clear_owed();
  StopSending(context, number);
  UpdateLostAlarm(context);
  context.OnChanged();
}

void AcceptLoss(PartitionContext& context, const Control& move) {
  storage::Partition& partition = context.partition(move.partition());
  if (partition.role() != storage::Partition::LOST || partition.held_epoch() != move.move().epoch()) return;
  partition.clear_incoming();
  partition.set_role(storage::Partition::IMPORTING);
  context.OnChanged();
}

void UpdateLostAlarm(const PartitionContext& context) {
  const std::string alarm = absl::StrCat(
      "this node owns partitions of application \"", context.name,
      "\" that its store lacks, so their calls wait; restore a newer backup, or go on without what is lost: ",
      "waybill partition accept-loss ", context.name);
  std::ranges::count(context.record.partitions(), storage::Partition::LOST, &storage::Partition::role) > 0
      ? context.deps.alarms.Raise(alarm)
      : context.deps.alarms.Clear(alarm);
}

void AdoptMap(PartitionContext& context, const wire::PartitionAdvert& advert) {
  storage::PartitionedApplication& record = context.record;
  record.set_map_id(advert.map_id());
  *record.mutable_holders() = advert.holders();
  *record.mutable_first_stores() = advert.stores();
  const bool is_holder = record.surveyed() && std::ranges::count(advert.holders(), context.self()) > 0;
  const Application* application = context.deps.applications.Find(context.name);
  // An owner that is no holder has lost this record, and kept its state.
  const bool is_owner =
      std::ranges::count(advert.map().partitions(), context.self(), &HeardPartition::owner) > 0;
  record.set_has_foreign_state(!is_holder && !is_owner && application != nullptr &&
                               application->has_state_or_runs());

  for (const HeardPartition& heard : advert.map().partitions()) {
    storage::Partition& partition = *record.add_partitions();
    partition.set_owner(heard.owner());
    partition.set_epoch(heard.epoch());
    // This node has sent nothing by any map yet, so it needs no marker.
    partition.set_send_to(heard.owner());
    partition.set_send_epoch(heard.epoch());
    if (heard.owner() != context.self()) {
      partition.set_owed(is_holder && heard.epoch() == 1 && advert.holders_size() > 1);
    } else if (std::ranges::count(advert.stores(), record.store()) > 0 && heard.epoch() == 1) {
      BeginFirstEpoch(context, partition);
    } else {
      MarkLost(context, static_cast<uint32_t>(context.count() - 1));
    }
  }
  context.OnChanged();
}

void LearnFrom(PartitionContext& context, const std::string& node) {
  const wire::PartitionAdvert* advert = node == context.self() ? nullptr : context.AdvertOf(node);
  if (advert == nullptr || !HasValidMap(*advert)) return;
  if (!context.Lists(node) &&
      std::ranges::count(context.record.partitions(), node, &storage::Partition::owner) == 0)
    return;
  if (!context.has_map()) return AdoptMap(context, *advert);
  if (advert->map_id() != context.record.map_id() || advert->map().partitions_size() != context.count()) {
    return context.deps.alarms.Raise(
        absl::StrCat("node \"", node, "\" has partitioned application \"", context.name,
                     "\" apart from this node, so the two do not share its keys"));
  }
  uint32_t number = 0;
  for (const HeardPartition& heard : advert->map().partitions()) LearnOwner(context, number++, heard);
}

admin::PartitionMap OwnMap(const PartitionContext& context) {
  admin::PartitionMap map;
  for (const storage::Partition& partition : context.record.partitions()) {
    admin::PartitionMap::Partition& listed = *map.add_partitions();
    listed.set_owner(partition.owner());
    listed.set_epoch(partition.epoch());
    listed.set_moving_to(OwnMoveOf(context, partition));
    listed.set_lost(partition.role() == storage::Partition::LOST);
  }
  AddOwnLeaving(context, map);
  return map;
}

admin::PartitionMap FullMap(const PartitionContext& context) {
  admin::PartitionMap map = OwnMap(context);
  for (int number = 0; number < map.partitions_size(); ++number) {
    admin::PartitionMap::Partition& listed = *map.mutable_partitions(number);
    const wire::PartitionAdvert* advert =
        listed.owner() == context.self() ? nullptr : context.AdvertOf(listed.owner());
    if (advert == nullptr || advert->map().partitions_size() != map.partitions_size()) continue;
    if (const HeardPartition& heard = advert->map().partitions(number); heard.epoch() == listed.epoch()) {
      listed.set_moving_to(heard.moving_to());
      listed.set_lost(heard.lost());
      if (!advert->map().waiting_for().empty()) map.set_waiting_for(advert->map().waiting_for());
    }
  }
  AddOthersLeaving(context, map);
  return map;
}

}  // namespace waybill::core
