// How an event becomes one copy for each subscriber, and crosses each link once.
//
// All topics share a link's lane for events, so a full subscriber must not hold that lane back. Its events
// wait in its overflow queue instead. When that queue, or one on the way, is at its quota, its node says so
// in its profile, and the first broker refuses the publishers of that subscriber's topics alone.

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "broker/core/application/application.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/routing/router.h"
#include "broker/core/routing/routes.h"
#include "broker/core/topology/adverts.h"
#include "rpc/wire/features.h"
#include "waybill/message.pb.h"

namespace waybill::core {

wire::Message Router::CopyFor(const std::string& subscriber, const wire::Message& event) {
  wire::Message copy = event;
  copy.clear_subscribers();
  copy.set_destination(subscriber);
  copy.set_routed(true);
  return copy;
}

// For a partitioned application, an event with a key goes as a call does.
Destination Router::SubscriberAt(const std::string& address, const wire::Message& event) {
  Destination subscriber = routes_.Resolve(address);
  if (!event.key().empty()) FollowKey(subscriber, event);
  return subscriber;
}

absl::Status Router::CheckPath(const Destination& subscriber) {
  const Adverts& adverts = deps_.network.adverts();
  if (!adverts.has_full_queues()) return absl::OkStatus();
  const std::vector<std::string> path = deps_.network.routing_table().Path(subscriber.node, /*pinned=*/true);
  for (size_t i = 0; i < path.size(); ++i) {
    const QueueId queue =
        i + 1 < path.size() ? QueueId::ForEvents(path[i + 1]) : QueueId::ForOverflow(subscriber.application);
    if (adverts.IsQueueFull(path[i], queue.name)) {
      return absl::ResourceExhaustedError(
          absl::StrCat("node \"", path[i], "\" holds its limit for ", queue.name,
                       " (transit_size), on the way to the subscriber ", subscriber.ToString()));
    }
  }
  return absl::OkStatus();
}

bool Router::IsBackedUp(const wire::Message& event) {
  return deps_.network.adverts().has_full_queues() &&
         std::ranges::any_of(subscriptions_.SubscribersOf(event), [&](const std::string& subscriber) {
           return !CheckPath(routes_.Resolve(subscriber)).ok();
         });
}

absl::Status Router::CheckSubscriber(const Destination& subscriber, const wire::Message& event,
                                     size_t payload_bytes) {
  const std::string& next = deps_.network.routing_table().NextHop(subscriber.node, /*pinned=*/true);
  if (!next.empty() && !subscriber.by_key) {
    const absl::Status room = deps_.transits.CheckRoom(QueueId::ForEvents(next));
    return room.ok() ? CheckPath(subscriber) : room;
  }
  const Application* application =
      IsHere(subscriber) ? deps_.applications.Find(subscriber.application) : nullptr;
  return application != nullptr && application->drops_overflow()
             ? absl::OkStatus()
             : CheckDestination(subscriber, event, payload_bytes);
}

// An event goes to all its subscribers or to none, so one that is full holds back its topics' publishers.
absl::StatusOr<size_t> Router::AcceptEvent(wire::Message&& event, Payload& payload) {
  const std::vector<std::string>& subscribers = subscriptions_.SubscribersOf(event);
  const size_t count = subscribers.size();
  std::set<std::string_view> neighbours;
  size_t copies = 0;
  for (const std::string& address : subscribers) {
    const Destination subscriber = SubscriberAt(address, event);
    if (absl::Status room = CheckSubscriber(subscriber, event, payload.bytes().size());
        absl::IsResourceExhausted(room))
      return room;
    const std::string& next = deps_.network.routing_table().NextHop(subscriber.node, /*pinned=*/true);
    if (next.empty() || subscriber.by_key || neighbours.insert(next).second) ++copies;
  }
  payload.ExpectCopies(copies);
  if (absl::Status room = count == 0 ? absl::OkStatus() : CheckSpace(event, payload, copies); !room.ok())
    return room;
  deps_.watches.OnPublished(event, payload.bytes());
  FanOut(std::move(event), payload);
  return count;
}

// A refusal here holds back all topics, so a queue takes events past its quota. A first broker that refuses
// publishers has only what it accepted before it heard of the full queue. That may be the backlog of a long
// outage, so it is limited only by the disk, of which the queue leaves as much free as it holds. A broker of
// release 0.1 never stops, and is held back at twice the quota.
bool Router::HasRoomForEvent(const wire::Message& event) {
  const auto& profiles = deps_.network.adverts().profiles();
  const auto origin = profiles.find(event.id().node());
  const bool origin_stops =
      origin != profiles.end() && wire::HasFeature(origin->second, wire::kFullQueuesFeature);
  return std::ranges::all_of(event.subscribers(), [&](const std::string& address) {
    const Destination subscriber = routes_.Resolve(address);
    uint64_t held = 0;
    if (IsHere(subscriber)) {
      if (const Application* application = deps_.applications.Find(subscriber.application))
        held = application->overflow_bytes();
    } else {
      const std::string& next = deps_.network.routing_table().NextHop(subscriber.node, /*pinned=*/true);
      held =
          deps_.transits.QuotaBytes(next.empty() ? TransitFor(subscriber, event) : QueueId::ForEvents(next));
    }
    return held / 2 < deps_.settings.transit_bytes || (origin_stops && deps_.disk.AllowsNewMessage(held));
  });
}

void Router::FanOut(wire::Message&& event, Payload& payload) {
  std::vector<std::string> subscribers(event.subscribers().begin(), event.subscribers().end());
  if (subscribers.empty()) subscribers = subscriptions_.SubscribersOf(event);
  if (subscribers.empty()) return deps_.drops.set_unsubscribed_events(deps_.drops.unsubscribed_events() + 1);
  event.clear_subscribers();

  std::vector<std::string> own_copies;
  std::map<std::string, std::vector<std::string>> by_neighbour;
  for (std::string& subscriber : subscribers) {
    const Destination destination = SubscriberAt(subscriber, event);
    const std::string& next = deps_.network.routing_table().NextHop(destination.node, /*pinned=*/true);
    (next.empty() || destination.by_key ? own_copies : by_neighbour[next]).push_back(std::move(subscriber));
  }
  payload.ExpectCopies(own_copies.size() + by_neighbour.size());
  for (const std::string& subscriber : own_copies)
    Enqueue(SubscriberAt(subscriber, event), CopyFor(subscriber, event), payload);
  for (const auto& [neighbour, beyond] : by_neighbour) {
    wire::Message copy = event;
    copy.mutable_subscribers()->Assign(beyond.begin(), beyond.end());
    deps_.transits.Open(QueueId::ForEvents(neighbour)).Push(deps_.payloads.Attach(std::move(copy), payload));
  }
}

}  // namespace waybill::core
