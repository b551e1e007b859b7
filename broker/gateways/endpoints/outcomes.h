// The outcomes that gRPC servers and webhooks have in common.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "broker/gateways/endpoints/endpoint_client.h"

namespace waybill::endpoints {

// What an attempt's sender expects of the reply.
struct ReplyPolicy {
  static ReplyPolicy Of(const Attempt& attempt);

  bool wanted = false;
  size_t max_bytes = 0;
};

wire::Outcome Succeeded(const ReplyPolicy& policy, std::string reply);
wire::Outcome ReplyTooLarge(const ReplyPolicy& policy);
// UNAVAILABLE, with a text that gives the reason.
absl::Status UnreachableError(const absl::Status& why);
// The error is UNAVAILABLE, unless the request ran out of time or was cancelled.
wire::Outcome Unreached(const absl::Status& why);
wire::Outcome Failed(wire::Outcome::Verdict verdict, const absl::Status& error, wire::Progress progress);

// Turns a failure into a retry after the delay that the endpoint has asked for.
void SetRetryAfter(wire::Outcome& failure, absl::Duration delay);

// The first `max_bytes` of a text, without a last UTF-8 character that is incomplete.
absl::string_view Excerpt(absl::string_view text, size_t max_bytes);

}  // namespace waybill::endpoints
