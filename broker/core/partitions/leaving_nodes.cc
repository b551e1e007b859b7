#include "broker/core/partitions/leaving_nodes.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace waybill::core {
namespace {

bool TakesPart(const PartitionContext& context, const storage::Partition& partition) {
  return partition.owner() == context.self() || partition.role() != storage::Partition::NONE ||
         partition.owed();
}

// What its handlers have sent may wait in any queue towards another node.
std::string FirstQueueInUse(const PartitionContext& context) {
  const std::string holding = absl::StrCat("partition/", context.name, "/");
  for (const auto& [name, queue] : context.deps.queues.registry.all()) {
    const bool counts = name == context.name || name.starts_with(holding) || queue->id().leaves_node() ||
                        name == QueueId::ForOverflow(context.name).name;
    if (counts && !queue->empty()) return queue->name();
  }
  return "";
}

std::string NeededFor(const PartitionContext& context) {
  if (std::ranges::any_of(context.record.partitions(),
                          [&](const auto& one) { return TakesPart(context, one); }))
    return "it still has partitions, which `waybill partition balance` moves";
  for (const auto& [node, profile] : context.deps.network.adverts().profiles()) {
    const wire::PartitionAdvert* advert = node == context.self() ? nullptr : context.AdvertOf(node);
    if (advert != nullptr && std::ranges::count(advert->bypasses(), context.self()) == 0)
      return absl::StrCat("node \"", node, "\" may still send through it, and must be connected");
  }
  const std::string queue = FirstQueueInUse(context);
  return queue.empty() ? "" : absl::StrCat("its queue \"", queue, "\" has messages or dead letters");
}

// Null unless that node says that it is leaving.
const wire::PartitionAdvert* LeavingAdvertOf(const PartitionContext& context, const std::string& node) {
  const wire::PartitionAdvert* advert = node == context.self() ? nullptr : context.AdvertOf(node);
  const bool is_leaving = advert != nullptr && advert->map_id() == context.record.map_id() &&
                          advert->map().partitions_size() == context.count() &&
                          !advert->map().leaving().empty();
  return is_leaving ? advert : nullptr;
}

}  // namespace

bool IsLeaving(const PartitionContext& context) {
  return context.declared && !context.Lists(context.self()) &&
         std::ranges::any_of(context.record.partitions(), [&](const storage::Partition& partition) {
           return TakesPart(context, partition) || !partition.handovers().empty();
         });
}

void AddOwnLeaving(const PartitionContext& context, admin::PartitionMap& map) {
  if (!IsLeaving(context)) return;
  admin::PartitionMap::LeavingNode& own = *map.add_leaving();
  own.set_node(context.self());
  own.set_waiting_for(NeededFor(context));
}

void AddOthersLeaving(const PartitionContext& context, admin::PartitionMap& map) {
  for (const auto& [node, profile] : context.deps.network.adverts().profiles()) {
    const wire::PartitionAdvert* advert = LeavingAdvertOf(context, node);
    if (advert == nullptr) continue;
    admin::PartitionMap::LeavingNode& other = *map.add_leaving();
    other.set_node(node);
    other.set_waiting_for(advert->map().leaving(0).waiting_for());
  }
}

void AddBypasses(const PartitionContext& context, wire::PartitionAdvert& advert) {
  if (context.record.must_flush()) return;
  for (const auto& [node, profile] : context.deps.network.adverts().profiles()) {
    const wire::PartitionAdvert* leaving = LeavingAdvertOf(context, node);
    const auto is_past = [&name = node](const storage::Partition& own,
                                        const admin::PartitionMap::Partition& heard) {
      return own.send_to() != name && own.send_epoch() >= heard.epoch();
    };
    if (leaving != nullptr &&
        std::ranges::equal(context.record.partitions(), leaving->map().partitions(), is_past))
      advert.add_bypasses(node);
  }
}

}  // namespace waybill::core
