#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "waybill/admin.pb.h"

namespace waybill::calendar {

inline constexpr int64_t kMinIntervalMs = 100;
inline constexpr size_t kMaxSchedulePayloadBytes = size_t{64} << 10;

// Checks all that needs neither the system's zone data nor a schema. The error is INVALID_ARGUMENT.
absl::Status CheckSchedule(const admin::ScheduleSettings& schedule);

}  // namespace waybill::calendar
