#pragma once

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/commons.h"

// The list of nodes that a message carries.
namespace waybill::core {

inline void NoteDeparture(wire::Message& message, const Commons& commons) {
  if (message.trail().empty()) {
    wire::Hop& first = *message.add_trail();
    first.set_node(commons.settings.node);
    first.set_arrived_at_ms(message.accepted_at_ms());
  }
  message.mutable_trail()->rbegin()->set_departed_at_ms(commons.now.wall);
}

inline void AddHop(wire::Message& message, const Commons& commons) {
  wire::Hop& hop = *message.add_trail();
  hop.set_node(commons.settings.node);
  hop.set_arrived_at_ms(commons.now.wall);
}

inline void NoteArrival(wire::Message& message, const Commons& commons) {
  // A message that comes back much later has met an outage, not a loop, and the detour is not held
  // against it. Otherwise enough outages would use up any hop limit. A node twice in a row is a
  // router's move, which always counts.
  constexpr Millis kSlowestLoop = 5000;
  auto& trail = *message.mutable_trail();
  const auto before = std::ranges::find(trail, commons.settings.node, &wire::Hop::node);
  if (before != trail.end() && commons.now.wall - before->departed_at_ms() > kSlowestLoop &&
      trail.size() >= commons.settings.hop_limit / 2 &&
      std::ranges::adjacent_find(before, trail.end(), {}, &wire::Hop::node) == trail.end()) {
    trail.erase(before + 1, trail.end());
  } else {
    AddHop(message, commons);
  }
}

// Whether the message may go one hop further.
inline absl::Status CheckHops(const wire::Message& message, const Commons& commons) {
  if (std::max(message.trail_size(), 1) <= commons.settings.hop_limit) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the message stopped at node \"", commons.settings.node,
                                                    "\", at the limit of ", commons.settings.hop_limit,
                                                    " hops"));
}

}  // namespace waybill::core
