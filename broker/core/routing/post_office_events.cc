// How an event becomes one copy for each subscriber, and crosses each link once.

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/routing/post_office.h"

namespace waybill::core {

namespace {

// All copies of one event go into one commit.
constexpr size_t kMaxCopiedBytes = 1024 * kMiB;

}  // namespace

wire::Message PostOffice::CopyFor(const std::string& subscriber, const wire::Message& event) {
  wire::Message copy = event;
  copy.clear_subscribers();
  copy.set_destination(subscriber);
  copy.set_routed(true);
  return copy;
}

// An event goes to all its subscribers or to none, so one that is full holds back its topics' publishers.
template <typename Subscribers>
absl::Status PostOffice::CheckRoomForEvent(const Subscribers& subscribers, const wire::Message& event) {
  std::set<std::string> neighbours;
  size_t copies = 0;
  for (const std::string& subscriber : subscribers) {
    const Place place = routes_.Resolve(subscriber);
    const std::string& next = parts_.network.atlas().NextHop(place.node, /*pinned=*/true);
    if (!next.empty() && !neighbours.insert(next).second) continue;
    ++copies;
    absl::Status room =
        next.empty() ? CheckPlace(place, event) : parts_.transits.CheckRoom(Transit::NameForEvents(next));
    if (absl::IsResourceExhausted(room)) return room;
  }
  if (copies * event.payload().size() <= kMaxCopiedBytes) return CheckSpace(event, copies);
  return absl::InvalidArgumentError(
      absl::StrCat("the event's ", copies, " copies would be over the limit of ", kMaxCopiedBytes, " bytes"));
}

bool PostOffice::HasRoomForEvent(const wire::Message& event, const wire::Message& sample) {
  return CheckRoomForEvent(event.subscribers(), sample).ok();
}

absl::StatusOr<size_t> PostOffice::AcceptEvent(wire::Message&& event) {
  const std::vector<std::string>& subscribers = audience_.Of(event);
  const size_t count = subscribers.size();
  if (count == 0) return count;
  if (absl::Status room = CheckRoomForEvent(subscribers, event); !room.ok()) return room;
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
