#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "rpc/wire/names.h"

namespace waybill::core {

// Whose messages someone may see and cancel: patterns of applications. None at all means everyone's.
struct CallerFilter {
  bool Include(std::string_view application) const {
    return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
             return wire::NodeMatches(pattern, application);
           });
  }

  std::vector<std::string> patterns{};
};

inline absl::Status OtherCallersMessage() {
  return absl::PermissionDeniedError(
      "the message is from an application that the account's `results` leaves out");
}

}  // namespace waybill::core
