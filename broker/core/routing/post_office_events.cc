// How an event becomes one copy for each subscriber, and crosses each link once.

#include <map>
#include <utility>

#include "broker/core/routing/post_office.h"

namespace waybill::core {

wire::Message PostOffice::CopyFor(const std::string& subscriber, const wire::Message& event) {
  wire::Message copy = event;
  copy.clear_subscribers();
  copy.set_destination(subscriber);
  copy.set_routed(true);
  return copy;
}

// Only subscribers on this node can refuse it: one that is far away and offline must not stop the rest.
absl::StatusOr<size_t> PostOffice::AcceptEvent(wire::Message&& event) {
  const std::vector<std::string>& subscribers = audience_.Of(event);
  const size_t count = subscribers.size();
  if (count == 0) return count;
  absl::Status room = CheckSpace(event);
  for (const std::string& subscriber : subscribers) {
    if (const Place place = routes_.Resolve(subscriber); IsHere(place)) room.Update(CheckPlace(place, event));
  }
  if (!room.ok()) return room;
  Spread(std::move(event));
  return count;
}

void PostOffice::Spread(wire::Message&& event) {
  std::vector<std::string> subscribers(event.subscribers().begin(), event.subscribers().end());
  if (subscribers.empty()) subscribers = audience_.Of(event);
  event.clear_subscribers();

  std::map<std::string, std::vector<std::string>> by_neighbour;
  for (std::string& subscriber : subscribers) {
    const Place place = routes_.Resolve(subscriber);
    if (const std::string& next = parts_.network.atlas().NextHop(place.node, /*pinned=*/true);
        !next.empty()) {
      by_neighbour[next].push_back(std::move(subscriber));
    } else {
      Enqueue(place, CopyFor(subscriber, event));
    }
  }
  for (const auto& [neighbour, beyond] : by_neighbour) {
    wire::Message copy = event;
    copy.mutable_subscribers()->Assign(beyond.begin(), beyond.end());
    parts_.transits.Open(Transit::NameForEvents(neighbour)).queue().Push(std::move(copy));
  }
}

}  // namespace waybill::core
