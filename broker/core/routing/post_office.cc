#include "broker/core/routing/post_office.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

using Health = Routes::Health;

// An event that has yet to be copied to its subscribers.
bool IsUnspread(const wire::Message& message) { return !message.topic().empty() && !message.routed(); }

}  // namespace

PostOffice::Places PostOffice::Route(wire::Message& message) {
  Place to = routes_.Resolve(message.destination());
  Routes::Route* route = routes_.Match(message, to);
  if (route == nullptr) return {std::move(to)};
  message.set_routed(true);
  std::vector<Place> targets = routes_.Targets(*route, to);
  if (route->settings.distribution() == admin::RouteSettings::ALL) return {targets.begin(), targets.end()};
  const auto eligible = Routes::Eligible(*route, message, targets,
                                         [&](const Place& place) { return HealthOf(place, message); });
  return {std::move(targets[routes_.Choose(*route, eligible)])};
}

Health PostOffice::HealthOf(const Place& place, const wire::Message& message) {
  if (!CheckPlace(place, message).ok()) return Health::kRefusing;
  if (IsHere(place)) {
    const Application* application = parts_.directory.Find(place.application);
    return application != nullptr && application->instances().AnyActive() != nullptr ? Health::kServing
                                                                                     : Health::kNoInstance;
  }
  if (!parts_.network.atlas().IsReachable(place.node)) return Health::kUnreachable;
  const auto& profiles = parts_.network.adverts().profiles();
  const auto profile = profiles.find(place.node);
  const bool serves = profile != profiles.end() &&
                      std::ranges::any_of(profile->second.applications(), [&](const auto& hosted) {
                        return hosted.has_instance() && hosted.name() == place.application;
                      });
  return serves ? Health::kServing : Health::kNoInstance;
}

absl::Status PostOffice::CheckSpace(const wire::Message& message, size_t copies) const {
  const Settings& settings = commons_.settings;
  if (message.rule() == wire::TRANSIENT) {
    if (commons_.transient_bytes + (copies * wire::Weight(message)) <= settings.transient_bytes)
      return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("node \"", settings.node, "\" is at its limit of ",
                                                     settings.transient_bytes,
                                                     " bytes of transient messages"));
  }
  if (commons_.HasDiskFor(copies * message.payload().size())) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the disk of node \"", settings.node,
                   "\" is nearly full; it takes persistent messages again once more than ",
                   settings.disk_reserve_bytes, " bytes are free (disk_reserve)"));
}

absl::Status PostOffice::CheckPlace(const Place& place, const wire::Message& message) {
  const bool queued = message.rule() != wire::DIRECT;
  if (IsHere(place)) {
    const absl::StatusOr<Application*> application = parts_.directory.Peek(place.application);
    if (!application.ok() || *application == nullptr || !queued) return application.status();
    return (*application)->CheckRoom(message.payload().size());
  }
  absl::Status status = parts_.network.atlas().CheckKnown(place.node);
  if (status.ok() && queued) status = parts_.transits.CheckRoom(Transit::NameFor(place.ToString(), message));
  return status;
}

absl::StatusOr<size_t> PostOffice::Accept(wire::Message&& message) {
  if (!message.topic().empty()) return AcceptEvent(std::move(message));
  const Places places = Route(message);
  absl::Status room;
  for (const Place& place : places) {
    const Application* application = IsHere(place) ? parts_.directory.Find(place.application) : nullptr;
    if (application != nullptr) room.Update(application->CheckCaller(message));
    room.Update(CheckPlace(place, message));
  }
  room.Update(CheckSpace(message, places.size()));
  if (!room.ok()) return room;
  EnqueueCopies(places, std::move(message));
  return places.size();
}

void PostOffice::Deliver(wire::Message&& message) {
  // An answer goes back to where a call came from, however little is known of that node now.
  if (IsUnspread(message) || message.carries_result() || message.has_request_status())
    return Forward(std::move(message));
  const Places places = Route(message);
  const auto deliver = [this](const Place& place, wire::Message copy) {
    if (const absl::Status known = parts_.network.atlas().CheckKnown(place.node); known.ok()) {
      Enqueue(place, std::move(copy));
    } else {
      copy.set_destination(place.ToString());
      Bury(std::move(copy), known);
    }
  };
  for (size_t i = 0; i + 1 < places.size(); ++i) deliver(places[i], message);
  deliver(places.back(), std::move(message));
}

void PostOffice::Forward(wire::Message&& message) {
  if (IsUnspread(message)) return Spread(std::move(message));
  const Places places = Route(message);
  if (message.carries_result() && IsHere(places[0])) return TakeResult(message);
  EnqueueCopies(places, std::move(message));
}

void PostOffice::TakeResult(const wire::Message& message) {
  wire::Result result;
  if (result.ParseFromString(message.payload()) && result.id().node() == commons_.settings.node)
    parts_.results.Publish(std::move(result), /*keep=*/true);
}

void PostOffice::EnqueueCopies(const Places& places, wire::Message&& message) {
  for (size_t i = 1; i < places.size(); ++i) Enqueue(places[i], wire::Message(message));
  Enqueue(places[0], std::move(message));
}

void PostOffice::Enqueue(const Place& place, wire::Message&& message) {
  if (!IsHere(place) || message.routed()) message.set_destination(place.ToString());
  if (!IsHere(place)) {
    if (message.interest() != wire::ONE_WAY) parts_.results.NoteUnderWay(message);
    Queue& queue = parts_.transits.Open(Transit::NameFor(message.destination(), message)).queue();
    return queue.Push(std::move(message));
  }
  const absl::StatusOr<Application*> application = parts_.directory.Open(place.application);
  if (!application.ok()) return Bury(std::move(message), application.status());
  if (const absl::Status allowed = (*application)->CheckCaller(message); !allowed.ok())
    return Bury(std::move(message), allowed);
  (*application)->queue().Push(std::move(message));
}

// It lies in the queue that it was meant for, so that a retry sends it on once the cause is gone.
void PostOffice::Bury(wire::Message&& message, const absl::Status& why) {
  if (IsUnspread(message)) {
    for (const std::string& subscriber : message.subscribers()) Bury(CopyFor(subscriber, message), why);
    return;
  }
  const Place place = routes_.Resolve(message.destination());
  if (!IsHere(place)) message.set_destination(place.ToString());
  Queue& queue = IsHere(place)
                     ? parts_.directory.OpenForLetter(place.application).queue()
                     : parts_.transits.Open(Transit::NameFor(message.destination(), message)).queue();
  queue.PushDead(std::move(message), admin::MessageReport::UNROUTABLE, wire::Encode(why, wire::DID_NOT_RUN));
}

void PostOffice::Call(const CallKey& caller, wire::Message&& message) {
  const auto refuse = [&](const absl::Status& why) { parts_.calls.Fail(caller, why, wire::DID_NOT_RUN); };
  const Places places = Route(message);
  if (places.size() > 1) {
    return refuse(absl::FailedPreconditionError(
        "a route sends this to several places, and a direct call has one answer"));
  }
  const Place& place = places[0];
  if (!IsHere(place)) {
    message.set_destination(place.ToString());
    return parts_.relay.Call(caller, place.node, std::move(message));
  }
  const absl::StatusOr<Application*> application = parts_.directory.Open(place.application);
  if (!application.ok()) return refuse(application.status());
  if (const absl::Status allowed = (*application)->CheckCaller(message); !allowed.ok())
    return refuse(allowed);
  (*application)->Call(caller, std::move(message));
}

bool PostOffice::HasRoomFor(const wire::Message& message) {
  // Answers let queues drain, so they may use the reserve, and pass every quota.
  if (message.carries_result() || message.has_request_status())
    return commons_.disk != admin::NodeStatus::DRAINING_ONLY;
  // Without its payload, so that a probe gets the answer that the shipment will.
  wire::Message sample;
  sample.set_rule(message.rule());
  sample.set_key(message.key());
  if (!CheckSpace(sample).ok()) return false;
  if (IsUnspread(message)) return HasRoomForEvent(message, sample);
  const Place to = routes_.Resolve(message.destination());
  const auto has_room = [&](const Place& place) {
    return !absl::IsResourceExhausted(CheckPlace(place, sample));
  };
  const Routes::Route* route = routes_.Match(message, to);
  if (route == nullptr) return has_room(to);
  const std::vector<Place> targets = routes_.Targets(*route, to);
  const auto eligible =
      Routes::Eligible(*route, sample, targets, [&](const Place& place) { return HealthOf(place, sample); });
  return std::ranges::all_of(eligible, [&](size_t target) { return has_room(targets[target]); });
}

admin::Explanation PostOffice::Explain(const wire::Message& message) {
  const Place to = routes_.Resolve(message.destination());
  std::vector<Place> targets{to};
  std::vector<size_t> eligible{0};
  admin::Explanation explanation;
  const Routes::Route* route = routes_.Match(message, to);
  if (route != nullptr) {
    explanation.set_route(route->settings.name());
    explanation.set_distribution(route->settings.distribution());
    targets = routes_.Targets(*route, to);
    eligible = Routes::Eligible(*route, message, targets,
                                [&](const Place& place) { return HealthOf(place, message); });
  }
  const Atlas& atlas = parts_.network.atlas();
  const bool pinned = !message.key().empty() && message.rule() != wire::DIRECT;
  for (size_t i = 0; i < targets.size(); ++i) {
    admin::Explanation::Destination& destination = *explanation.add_destinations();
    destination.set_address(targets[i].ToString());
    destination.set_weight(route == nullptr ? 1 : Routes::WeightOf(*route, i));
    destination.set_eligible(std::ranges::count(eligible, i) > 0);
    destination.set_reachable(atlas.IsReachable(targets[i].node));
    for (std::string& node : atlas.Path(targets[i].node, pinned)) destination.add_path(std::move(node));
    if (const absl::Status open = CheckPlace(targets[i], message); !open.ok()) {
      *destination.mutable_refusal() = wire::Encode(open, wire::DID_NOT_RUN);
    }
  }
  return explanation;
}

}  // namespace waybill::core
