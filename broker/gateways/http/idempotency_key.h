#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/http/message.h"

namespace waybill::http {

// The key in Idempotency-Key, X-Idempotency-Key or waybill-idempotency-key. Empty if there is none.
// INVALID_ARGUMENT if one of the first two is empty or badly quoted, or if the request gives different keys.
absl::StatusOr<std::string> IdempotencyKeyOf(const Request& request);

}  // namespace waybill::http
