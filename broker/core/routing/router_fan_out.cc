// How an event becomes one copy for each subscriber, and crosses each link once.

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/routing/router.h"
#include "broker/core/routing/routes.h"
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
  for (const std::string& address : own_copies) {
    const Destination subscriber = SubscriberAt(address, event);
    if (subscriber.by_key && !event.trail().empty()) NoteIfFull(subscriber, event, payload.bytes().size());
    Enqueue(subscriber, CopyFor(address, event), payload);
  }
  for (const auto& [neighbour, beyond] : by_neighbour) {
    wire::Message copy = event;
    copy.mutable_subscribers()->Assign(beyond.begin(), beyond.end());
    deps_.transits.Open(QueueId::ForEvents(neighbour, event.rule()))
        .Push(deps_.payloads.Attach(std::move(copy), payload));
  }
}

}  // namespace waybill::core
