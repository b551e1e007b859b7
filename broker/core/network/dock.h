#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "broker/core/network/links.h"
#include "broker/core/routing/post_office.h"

namespace waybill::core {

// The receiving end of the lanes between brokers: lands each shipment once, whole, and in its turn.
class Dock {
 public:
  // By neighbour and lane.
  using Marks = std::map<std::string, std::map<uint64_t, uint64_t>>;

  Dock(Commons& commons, PostOffice& post, Marks saved)
      : commons_(commons), post_(post), marks_(std::move(saved)) {}

  // An error means that the neighbour has broken the protocol. Nothing of the shipment is taken then.
  absl::Status OnShipment(const Link& link, wire::Shipment& shipment);
  void OnRoster(const Link& link, const wire::Roster& roster);

 private:
  void Land(const Link& link, wire::Message&& message);

  Commons& commons_;
  PostOffice& post_;
  Marks marks_;
};

// Checks the names in a message from another node, which become parts of keys here.
absl::Status CheckForeign(const wire::Message& message);

// PERMISSION_DENIED if the link's node is a leaf, and the id another node's.
absl::Status CheckSpeaksFor(const Link& link, const wire::Id& id);

}  // namespace waybill::core
