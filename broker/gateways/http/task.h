#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace waybill::http {

// The body of FireAndForget's enqueue request.
struct Task {
  // Every error is INVALID_ARGUMENT.
  static absl::StatusOr<Task> Parse(std::string_view json);

  std::string type{};
  // The inner Data: a text as it is, and anything else as its JSON.
  std::string data{};
  std::optional<absl::Time> execute_at{};
  bool is_bulk = false;
};

}  // namespace waybill::http
