#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"

namespace waybill::wire {

// Each run of a schedule has these headers: the schedule's name, and when the run was due.
inline constexpr const char* kScheduleNameHeader = "schedule-name";
inline constexpr const char* kScheduleTimeHeader = "schedule-time";

// RFC 3339 in UTC, with a fraction only if there is one.
inline std::string ScheduleTimeText(int64_t unix_ms) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMillis(unix_ms), absl::UTCTimeZone());
}

}  // namespace waybill::wire
