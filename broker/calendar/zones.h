#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace waybill::calendar {

// Checks that a name has the form of an IANA zone's. It reads no file.
absl::Status CheckZoneName(std::string_view name);

// Reads a zone from the system's data, in $TZDIR or /usr/share/zoneinfo. "UTC" and the empty name need no
// data. A zone that was read once stays as it is until the process ends. The error is INVALID_ARGUMENT.
absl::StatusOr<absl::TimeZone> LoadZone(std::string_view name);

}  // namespace waybill::calendar
