#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/address.h"
#include "waybill/call_options.h"

namespace waybill::gateway {

// What the waybill-* metadata of a gRPC call, or the headers of an HTTP request, ask for.
struct RequestOptions {
  // waybill-to.
  std::optional<Address> to{};
  // waybill-as: the sending application. Empty if not given.
  std::string as{};
  // waybill-wait: "result" or "accepted".
  std::optional<bool> waits_for_result{};
  // waybill-stream and waybill-after: the call whose stored replies to read, and the number to go on from.
  std::optional<MessageId> stream{};
  std::optional<uint64_t> after{};
  // waybill-delivery, -key, -delay, -at, -ttl, -timeout, -idempotency-key and -correlation-id. Its
  // headers are the request's valid trace context, and no others.
  CallOptions options{};
};

// Names are in lower case. A waybill-* name that is unknown, given twice or has a bad value is
// INVALID_ARGUMENT. Those that a broker adds for an endpoint are ignored, since servers often pass on all
// that they got.
absl::StatusOr<RequestOptions> ReadRequestOptions(const std::multimap<std::string, std::string>& metadata);

}  // namespace waybill::gateway
