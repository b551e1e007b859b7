#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace waybill::http {

// The target of a request line, without its percent-encoding.
struct Target {
  // Takes a path with its query, an absolute http or https URL, or "*". The error is INVALID_ARGUMENT.
  static absl::StatusOr<Target> Parse(std::string_view text);

  bool operator==(const Target&) const = default;

  // HOST or HOST:PORT, if the target is an absolute URL.
  std::optional<std::string> authority{};
  std::string path{};
  std::multimap<std::string, std::string> query{};
};

// Whether the text is HOST or HOST:PORT, as the Host header must be.
bool IsValidHost(std::string_view text);

}  // namespace waybill::http
