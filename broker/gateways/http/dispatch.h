// Starts calls for HTTP requests and responds when they end. No thread waits meanwhile.
#pragma once

#include <functional>
#include <string>

#include "broker/gateways/http/request_context.h"

namespace waybill::http {

// A call that has been accepted, or has a reply.
struct Success {
  MessageId id;
  int subscribers = 0;
  // Null if the call was only accepted.
  const std::string* reply = nullptr;
};

// Makes the response. It runs on a worker thread, after the RequestContext is gone.
using Renderer = std::function<Response(const Success&)>;

inline constexpr absl::Duration kDefaultWait = absl::Seconds(30);
inline constexpr absl::Duration kMaxWait = absl::Minutes(5);
// Starting a queued call blocks its thread while too much is pending for its destination. The time counts
// from the request's arrival, so the waits of requests that queue for a worker do not add up.
inline constexpr absl::Duration kMaxWaitToStart = absl::Seconds(2);

// The options in the request's headers. The timeout is always set.
absl::StatusOr<CallOptions> CallOptionsOf(const RequestContext& context);

// Starts `call`, whose `delivery` and `wants_result` are its method's defaults, with the options in the
// request's headers. The response is the call's error, or else comes from `render`. An accepted call that has
// no result in time counts as a success without a reply. `render` must not block.
absl::Status Dispatch(RequestContext& context, const Address& to, RawCall call, Renderer render);

// As Dispatch(), but another node is the call's first broker, so its routes apply. It takes an admin, and a
// worker waits until that node has accepted the call or, for a direct call, has the result.
absl::Status DispatchFrom(const std::string& node, RequestContext& context, const Address& to, RawCall call,
                          Renderer render);

// Responds in the same way for a call that was accepted earlier.
absl::Status AttachToCall(RequestContext& context, const MessageId& id, absl::Duration timeout,
                          Renderer render);

}  // namespace waybill::http
