#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace waybill::config {

inline constexpr std::chrono::seconds kReadTimeout{5};

// Reads a file to its end, or until it has more than `max_bytes`, which the caller should refuse. A pipe or
// a device is read too, but must end within `timeout`. An error's message is the cause, without the path.
absl::StatusOr<std::string> ReadFileUpTo(const std::string& path, size_t max_bytes,
                                         std::chrono::milliseconds timeout = kReadTimeout);

}  // namespace waybill::config
