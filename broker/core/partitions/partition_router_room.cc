// Whether the PartitionRouter has room for a message.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/partitions/partition_router.h"
#include "broker/core/queue/queue_id.h"
#include "rpc/wire/names.h"

namespace waybill::core {

absl::Status PartitionRouter::CheckQuota(QueueKey key) const {
  const Settings& settings = context_.deps.settings;
  const auto found = queues_.find(key);
  uint64_t bytes = found == queues_.end() ? 0 : found->second.queue().counters().quota_bytes();
  // The next owner must take all that comes ahead of the last part, so the limit of its queue applies here.
  if (key.first == Place::kArrived && context_.partition(key.second).role() == storage::Partition::DRAINING)
    bytes += passed_on_in_drain_;
  if (bytes < settings.transit_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("node \"", settings.node, "\" holds its limit of ",
                                                   settings.transit_bytes, " bytes for ", NameOf(key),
                                                   " (transit_size)"));
}

// Debounced messages wait outside the application's queue, so its limits apply to them here.
absl::Status PartitionRouter::CheckDebouncedLimits(const wire::Message& message) const {
  const auto own = queues_.find({Place::kOwn, 0});
  const Application* application = context_.deps.applications.Find(context_.name);
  if (own == queues_.end() || application == nullptr ||
      (!message.topic().empty() && application->drops_overflow()))
    return absl::OkStatus();
  const Queue& queue = own->second.queue();
  const admin::ApplicationSettings& limits = application->settings();
  const auto check = [&](uint64_t held, uint64_t limit, const std::string& what) {
    if (limit == 0 || held < limit) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("the debounced messages of application \"",
                                                     context_.name, "\" are at the limit of ", limit, what));
  };
  absl::Status room = check(queue.counters().messages(), limits.max_messages(), " (max_messages)");
  room.Update(check(queue.counters().bytes(), limits.max_bytes(), " bytes (max_size)"));
  if (message.tenant().empty()) return room;
  room.Update(check(queue.fifos().MessagesOf(message.tenant(), ""), limits.max_messages_per_tenant(),
                    " for the tenant " + wire::Quoted(message.tenant()) + " (max_messages_per_tenant)"));
  return room;
}

absl::Status PartitionRouter::CheckRoom(const wire::Message& message) const {
  if (queues_.empty() && passed_on_in_drain_ == 0) return absl::OkStatus();
  absl::Status room;
  if (message.trail().empty() && message.rule() != wire::DIRECT) {
    if (IsDebounced(message)) room = CheckDebouncedLimits(message);
    if (IsDebounced(message) || context_.record.must_flush()) room.Update(CheckQuota({Place::kOwn, 0}));
  }
  room.Update(CheckQuota({Place::kNoMap, 0}));
  if (!context_.has_map()) return room;
  const uint32_t number = *PartitionOf(message, context_.count());
  room.Update(CheckQuota({Place::kUnsent, number}));
  room.Update(CheckQuota({Place::kArrived, number}));
  return room;
}

// An old owner sends all its parts without waiting once it has stopped the partition. The holders of the
// first epoch have stopped from the start.
std::set<std::string> PartitionRouter::StoppedSenders() const {
  std::set<std::string> senders;
  for (uint32_t number = 0; std::cmp_less(number, context_.count()); ++number) {
    const storage::Partition& partition = context_.partition(number);
    if (partition.role() != storage::Partition::RECEIVING) continue;
    const auto sent = context_.fully_sent.find(number);
    const bool is_sent = sent != context_.fully_sent.end() && sent->second == partition.held_epoch();
    if (partition.held_epoch() != 1 && !is_sent) continue;
    for (const storage::Partition::Incoming& incoming : partition.incoming()) senders.insert(incoming.from());
  }
  return senders;
}

uint64_t PartitionRouter::HeldBytes() const {
  uint64_t bytes = context_.application().queue().counters().quota_bytes();
  for (const auto& [key, held] : queues_) bytes += held.queue().counters().quota_bytes();
  for (const auto& [node, neighbours] : context_.deps.network.routing_table().graph())
    bytes += context_.deps.transits.QuotaBytes(QueueId::ForKeyed(context_.name, node));
  return bytes;
}

// Parts share their lane with calls. If one of those were refused, a stopped partition would wait for room
// that it does not need. What the sender has ahead of its last part is limited by its transit queue. Relays
// can add calls for as long as that part is held up, so theirs are limited here, to a transit queue for each
// hop.
bool PartitionRouter::IsAheadOfParts(const wire::Message& message) {
  const auto has_passed = [&](const std::string& node) {
    return std::ranges::count(message.trail(), node, &wire::Hop::node) > 0;
  };
  return std::ranges::any_of(StoppedSenders(), [&](const std::string& sender) {
    if (has_passed(sender)) return true;
    const std::vector<std::string> relays = context_.deps.network.routing_table().RelaysFrom(sender);
    if (std::ranges::none_of(relays, has_passed)) return false;
    if (!held_before_relayed_) held_before_relayed_ = HeldBytes();
    const uint64_t hops = relays.size() + 1;
    return HeldBytes() < *held_before_relayed_ + (hops * context_.deps.settings.transit_bytes);
  });
}

std::optional<bool> PartitionRouter::HasRoomFor(const wire::Message& message) {
  if (!context_.has_map() && message.has_partition()) return false;
  if (message.partition().control() || IsAheadOfParts(message)) return true;
  const std::optional<uint32_t> number = PartitionOf(message, std::max(context_.count(), 1));
  if (!number) return std::nullopt;
  if (!context_.has_map()) return CheckRoom(message).ok();

  const storage::Partition& partition = context_.partition(*number);
  if (!message.has_partition()) {
    if (!CheckRoom(message).ok()) return false;
    if (partition.send_to() != context_.self())
      return context_.deps.transits.CheckRoom(QueueId::ForKeyed(context_.name, partition.send_to())).ok();
  }
  if (!CheckQuota({Place::kArrived, *number}).ok()) return false;
  // What is passed on for an old epoch is limited by its sender, which soon holds its calls back. A refusal
  // here could make two old owners wait for each other.
  const uint64_t epoch = message.has_partition() ? message.partition().epoch() : partition.send_epoch();
  const bool stays = partition.role() == storage::Partition::ACTIVE && !NextAfter(partition, epoch);
  const bool may_drop = stays && !message.topic().empty() && context_.application().drops_overflow();
  return stays && !may_drop ? std::nullopt : std::optional(true);
}

}  // namespace waybill::core
