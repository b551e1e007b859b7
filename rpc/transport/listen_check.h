#pragma once

#include <string>

#include "absl/status/status.h"

namespace waybill::transport {

// Checks that HOST:PORT or unix:PATH can be listened on, and otherwise says why not. gRPC only logs the
// reason, and takes a live Unix socket away from its owner.
absl::Status CheckFree(const std::string& address);

}  // namespace waybill::transport
