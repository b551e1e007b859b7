#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"
#include "rpc/wire/limits.h"

namespace waybill::internal {

// Every wait follows this clock, so that a step of the wall clock neither shortens nor prolongs it.
using Clock = std::chrono::steady_clock;

// Clamps a span to between zero and 100 years, so that adding it to a time cannot overflow.
inline absl::Duration Bounded(absl::Duration span) {
  return std::clamp(span, absl::ZeroDuration(), absl::Milliseconds(wire::kMaxSpanMs));
}

inline Clock::time_point DeadlineIn(absl::Duration timeout) {
  return Clock::now() + absl::ToChronoNanoseconds(Bounded(timeout));
}

inline absl::Duration TimeUntil(Clock::time_point deadline) {
  return absl::FromChrono(deadline - Clock::now());
}

// Rounds up, since zero means "not set" on the wire.
inline int64_t CeilMillis(absl::Duration span) {
  return absl::ToInt64Milliseconds(absl::Ceil(span, absl::Milliseconds(1)));
}

}  // namespace waybill::internal
