#pragma once

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "broker/core/application/directory.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/network/relay.h"
#include "broker/core/network/transits.h"
#include "broker/core/routing/audience.h"
#include "broker/core/routing/routes.h"

namespace waybill::core {

// Decides where each message goes, and whether there is room for it.
class PostOffice {
 public:
  struct Parts {
    Directory& directory;
    Network& network;
    Transits& transits;
    Relay& relay;
    DirectCalls& calls;
    Results& results;
  };

  PostOffice(Commons& commons, const Parts& parts)
      : commons_(commons),
        parts_(parts),
        routes_(commons, parts.network.plan()),
        audience_(commons, parts.directory, parts.network) {}

  // For a client's message, which may be refused as a whole. Returns how many copies it became: for an
  // event, its number of subscribers.
  absl::StatusOr<size_t> Accept(wire::Message&& message);
  // For a message whose sender can no longer be told. It passes limits, and with nowhere to go it becomes
  // a dead letter.
  void Deliver(wire::Message&& message);
  // The same for one from a neighbour, which may know more of the network: it waits to learn the way.
  void Forward(wire::Message&& message);
  void Bury(wire::Message&& message, const absl::Status& why);
  void Call(const CallKey& caller, wire::Message&& message);

  // Whether a neighbour should send messages like this one now.
  bool HasRoomFor(const wire::Message& message);
  admin::Explanation Explain(const wire::Message& message);
  void OnPlanChanged() { routes_.Rebuild(); }

 private:
  using Places = absl::InlinedVector<Place, 1>;

  bool IsHere(const Place& place) const { return place.node == commons_.settings.node; }
  // Marks the message as routed if a route chose the places.
  Places Route(wire::Message& message);
  Routes::Health HealthOf(const Place& place, const wire::Message& message);
  absl::Status CheckSpace(const wire::Message& message, size_t copies = 1) const;
  absl::Status CheckPlace(const Place& place, const wire::Message& message);
  void Enqueue(const Place& place, wire::Message&& message);
  void EnqueueCopies(const Places& places, wire::Message&& message);
  void TakeResult(const wire::Message& message);

  // Events; see post_office_events.cc.
  static wire::Message CopyFor(const std::string& subscriber, const wire::Message& event);
  absl::StatusOr<size_t> AcceptEvent(wire::Message&& event);
  template <typename Subscribers>
  absl::Status CheckRoomForEvent(const Subscribers& subscribers, const wire::Message& event);
  bool HasRoomForEvent(const wire::Message& event, const wire::Message& sample);
  void Spread(wire::Message&& event);

  Commons& commons_;
  const Parts parts_;
  Routes routes_;
  Audience audience_;
};

}  // namespace waybill::core
