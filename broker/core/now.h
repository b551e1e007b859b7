#pragma once

#include <cstdint>
#include <limits>

namespace waybill::core {

// Milliseconds, as an instant on one of the two clocks or as a span.
using Millis = int64_t;

inline constexpr Millis kNever = std::numeric_limits<Millis>::max();

// One reading of both clocks.
struct Now {
  // Since the Unix epoch. It may step either way, so only due times and expiry depend on it.
  Millis wall = 0;
  // Never steps. Deadlines, back-off and retention depend on it.
  Millis steady = 0;
};

}  // namespace waybill::core
