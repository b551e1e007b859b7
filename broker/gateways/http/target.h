#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace waybill::http {

// What a request line asks for. Every error is INVALID_ARGUMENT.
struct Target {
  static absl::StatusOr<Target> Parse(std::string_view text);

  // The value of a query that may hold nothing but `name`, once.
  absl::StatusOr<std::optional<std::string>> OnlyParameter(std::string_view name) const;

  // Without its percent-encoding.
  std::string path;
  std::string query;
};

}  // namespace waybill::http
