#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace waybill::config {

// Checks the form HOST:PORT, [IPV6]:PORT or unix:PATH.
absl::Status CheckListenAddress(std::string_view address);

// Accepts HOST:PORT, or "off", for which it returns an empty address.
absl::StatusOr<std::string> ReadHttpAddress(std::string_view text);

// Checks a name, an IPv4 address or [IPV6].
absl::Status CheckHost(std::string_view host);

// Whether only this machine can reach an address that passed the check. No name but localhost counts,
// since what a name resolves to can change.
bool IsLocalOnly(std::string_view address);

}  // namespace waybill::config
