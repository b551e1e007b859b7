#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace waybill::config {

// Checks the form HOST:PORT, [IPV6]:PORT or unix:PATH.
absl::Status CheckListenAddress(std::string_view address);

// Whether only this machine can reach an address that passed the check. No name but localhost counts,
// since what a name resolves to can change.
bool IsLocalOnly(std::string_view address);

}  // namespace waybill::config
