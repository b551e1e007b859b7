// Whether there is room for an event.
//
// All topics share a link's lane for events, so a full subscriber must not hold that lane back. Its events
// wait in its overflow queue instead. When that queue, or one on the way, is at its quota, its node says so
// in its profile, and the first broker refuses the publishers of that subscriber's topics alone.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "broker/core/application/application.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/routing/router.h"
#include "broker/core/routing/routes.h"
#include "broker/core/topology/adverts.h"
#include "rpc/wire/features.h"
#include "rpc/wire/limits.h"
#include "waybill/message.pb.h"

namespace waybill::core {
namespace {

constexpr Millis kFullSubscriberCheckInterval = 200;
// The most that a full queue takes of accepted events if the store cannot tell its free room.
constexpr uint64_t kMaxBacklogWithoutDiskSize = 4096 * kMiB;

// Stands in Profile.full_queues for all the queues of a partitioned application.
std::string PartitionQueuesOf(const std::string& application) { return "partition/" + application; }

}  // namespace

absl::Status Router::CheckSubscriber(const Destination& subscriber, const wire::Message& event,
                                     size_t payload_bytes) {
  if (UsesEventLane(subscriber)) return CheckPath(subscriber, event.rule());
  const Application* application =
      IsHere(subscriber) ? deps_.applications.Find(subscriber.application) : nullptr;
  return application != nullptr && application->drops_overflow()
             ? absl::OkStatus()
             : CheckDestination(subscriber, event, payload_bytes);
}

bool Router::UsesEventLane(const Destination& subscriber) const {
  return !subscriber.by_key &&
         !deps_.network.routing_table().NextHop(subscriber.node, /*pinned=*/true).empty();
}

absl::Status Router::CheckPath(const Destination& subscriber, wire::Rule rule) {
  const RoutingTable& table = deps_.network.routing_table();
  const Adverts& adverts = deps_.network.adverts();
  absl::Status room =
      deps_.transits.CheckRoom(QueueId::ForEvents(table.NextHop(subscriber.node, /*pinned=*/true), rule));
  if (!room.ok() || !adverts.has_full_queues()) return room;
  const std::vector<std::string> path = table.Path(subscriber.node, /*pinned=*/true);
  for (size_t i = 0; i < path.size(); ++i) {
    const QueueId queue = i + 1 < path.size() ? QueueId::ForEvents(path[i + 1], rule)
                                              : QueueId::ForOverflow(subscriber.application);
    if (adverts.IsQueueFull(path[i], queue.name)) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "node \"", path[i], "\" holds its limit for ", queue.name,
          " (transit_size or transient_size), on the way to the subscriber ", subscriber.ToString()));
    }
  }
  if (!adverts.IsQueueFull(subscriber.node, PartitionQueuesOf(subscriber.application)))
    return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a queue of the partitioned subscriber ", subscriber.ToString(), " is full"));
}

bool Router::IsBackedUp(const wire::Message& event) {
  return deps_.network.adverts().has_full_queues() &&
         std::ranges::any_of(subscriptions_.SubscribersOf(event), [&](const std::string& address) {
           const Destination subscriber = SubscriberAt(address, event);
           return UsesEventLane(subscriber) && !CheckPath(subscriber, event.rule()).ok();
         });
}

uint64_t Router::BacklogFor(const std::string& address, const wire::Message& event) const {
  const Destination subscriber = routes_.Resolve(address);
  if (!IsHere(subscriber)) {
    const std::string& next = deps_.network.routing_table().NextHop(subscriber.node, /*pinned=*/true);
    return deps_.transits.QuotaBytes(next.empty() ? TransitFor(subscriber, event)
                                                  : QueueId::ForEvents(next, event.rule()));
  }
  const Application* application = deps_.applications.Find(subscriber.application);
  const auto partitioned = full_subscribers_.find(subscriber.application);
  return (application == nullptr ? 0 : application->overflow_bytes()) +
         (partitioned == full_subscribers_.end() ? 0 : partitioned->second.excess_bytes);
}

// A refusal here holds back all topics, so a queue takes events past its quota. A first broker that refuses
// publishers has only what it accepted before it heard of the full queue. That may be the backlog of a long
// outage, so it is taken until the queue is larger than the free room on the disk. A broker of release 0.1
// never stops, and is held back at twice the quota.
bool Router::HasRoomForEvent(const wire::Message& event) const {
  const auto& profiles = deps_.network.adverts().profiles();
  const auto origin = profiles.find(event.id().node());
  const bool origin_stops =
      origin != profiles.end() && wire::HasFeature(origin->second, wire::kFullQueuesFeature);
  return std::ranges::all_of(event.subscribers(), [&](const std::string& address) {
    const uint64_t held = BacklogFor(address, event);
    if (held / 2 < deps_.settings.transit_bytes) return true;
    return origin_stops &&
           (deps_.disk.free_bytes() ? deps_.disk.AllowsNewMessage(held) : held < kMaxBacklogWithoutDiskSize);
  });
}

// An event that follows its key has no overflow queue, and passes the limits of the queue that it goes to.
// What it takes past them has the same quota. A tenant's limit does not count, since it must not stop others.
void Router::NoteIfFull(const Destination& subscriber, wire::Message event, size_t payload_bytes) {
  event.clear_tenant();
  if (!absl::IsResourceExhausted(CheckSubscriber(subscriber, event, 0))) return;
  FullSubscriber& full = full_subscribers_[subscriber.application];
  full.excess_bytes += wire::Weight(event) + payload_bytes;
  full.event = std::move(event);
  if (full.excess_bytes >= deps_.settings.transit_bytes)
    deps_.network.SetQueueFull(PartitionQueuesOf(subscriber.application), true);
  Schedule();
}

void Router::CheckFullSubscribers(Wakeup& wakeup) {
  std::erase_if(full_subscribers_, [&](const auto& named) {
    const auto& [application, full] = named;
    const Destination subscriber = SubscriberAt(application, full.event);
    if (subscriber.by_key && absl::IsResourceExhausted(CheckSubscriber(subscriber, full.event, 0)))
      return false;
    deps_.network.SetQueueFull(PartitionQueuesOf(application), false);
    return true;
  });
  if (!full_subscribers_.empty()) wakeup.AtSteady(deps_.now.steady + kFullSubscriberCheckInterval);
}

}  // namespace waybill::core
