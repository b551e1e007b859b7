#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace waybill::http {

// The body of FireAndForget's enqueue request.
struct EnqueueRequest {
  // Every error is INVALID_ARGUMENT.
  static absl::StatusOr<EnqueueRequest> Parse(std::string_view json);

  std::string type{};
  // The inner Data: a text as it is, and anything else as its JSON.
  std::string data{};
  // Whether `data` is that JSON.
  bool data_is_json = false;
  std::optional<absl::Time> execute_at{};
  bool is_bulk = false;
};

}  // namespace waybill::http
