#pragma once

#include <cstdint>

namespace waybill::wire {

// A bare acknowledgement has no Outcome.run_us, so an instance sends one only for a handler that took at most
// this long. The broker counts it as half of that.
inline constexpr uint64_t kMaxAcknowledgedMicros = 20;

}  // namespace waybill::wire
