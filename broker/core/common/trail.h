#pragma once

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "waybill/message.pb.h"

// A message's trail lists the nodes that it has passed, with times.
namespace waybill::core {

inline void RecordDeparture(wire::Message& message, const Settings& settings, Millis now) {
  if (message.trail().empty()) {
    wire::Hop& first = *message.add_trail();
    first.set_node(settings.node);
    first.set_arrived_at_ms(message.accepted_at_ms());
  }
  message.mutable_trail()->rbegin()->set_departed_at_ms(now);
}

inline void AddHop(wire::Message& message, const Settings& settings, Millis now) {
  wire::Hop& hop = *message.add_trail();
  hop.set_node(settings.node);
  hop.set_arrived_at_ms(now);
}

inline void RecordArrival(wire::Message& message, const Settings& settings, Millis now) {
  // A message that comes back much later has met an outage, not a loop, and the detour is not held
  // against it. Otherwise enough outages would use up any hop limit. A node twice in a row is a
  // router's move, which always counts.
  constexpr Millis kSlowestLoop = 5000;
  auto& trail = *message.mutable_trail();
  const auto before = std::ranges::find(trail, settings.node, &wire::Hop::node);
  if (before != trail.end() && now - before->departed_at_ms() > kSlowestLoop &&
      trail.size() >= settings.hop_limit / 2 &&
      std::ranges::adjacent_find(before, trail.end(), {}, &wire::Hop::node) == trail.end()) {
    trail.erase(before + 1, trail.end());
  } else {
    AddHop(message, settings, now);
  }
}

// Whether the message may go one hop further.
inline absl::Status CheckHops(const wire::Message& message, const Settings& settings) {
  if (std::max(message.trail_size(), 1) <= settings.hop_limit) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the message stopped at node \"", settings.node,
                                                    "\", at the limit of ", settings.hop_limit, " hops"));
}

}  // namespace waybill::core
