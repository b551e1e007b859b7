// When the waits of a message on this node began, by the wall clock.
#pragma once

#include <algorithm>
#include <cstdint>

#include "broker/core/now.h"
#include "rpc/wire/limits.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// A neighbour may have written any number into a message.
inline int64_t ToMicros(Millis time) { return std::clamp<Millis>(time, 0, 2 * wire::kMaxSpanMs) * 1000; }

inline Millis ArrivedAt(const wire::Message& envelope) {
  return envelope.trail().empty() ? envelope.accepted_at_ms() : envelope.trail().rbegin()->arrived_at_ms();
}

inline Millis DueAt(const wire::Message& envelope) {
  return std::max(ArrivedAt(envelope), envelope.due_at_ms());
}

}  // namespace waybill::core
