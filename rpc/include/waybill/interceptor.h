#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "waybill/address.h"
#include "waybill/call_options.h"
#include "waybill/context.h"

namespace waybill {

// A message about to be sent. Valid during the call that it is passed to.
struct Outgoing {
  const Address& to;
  // Empty for a raw message.
  std::string_view method;
  std::string_view payload;
  // With the rule, key, correlation id and parent filled in.
  CallOptions& options;
  // For an event, which has no address.
  std::string_view topic{};
};

// Sees every call that a client makes or handles: for logging, metrics, credentials or checks.
// Called from many threads. Before-hooks run in the order of ClientOptions::interceptors, after-hooks
// in reverse.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // On the caller's thread. An error fails the call, which then does not leave the process. For what a
  // handler sends through its context it runs when the handler finishes, fails that, and has no AfterCall.
  virtual absl::Status BeforeCall(Outgoing& /*call*/) { return absl::OkStatus(); }
  // On the client's callback thread, when a call that passed every BeforeCall is done.
  virtual void AfterCall(std::string_view /*method*/, const MessageId& /*id*/,
                         const absl::Status& /*status*/) {}

  // On the handler's thread. An error takes the place of the handler.
  virtual absl::Status BeforeHandler(Context& /*context*/) { return absl::OkStatus(); }
  // On the thread that finishes the call, if this interceptor's BeforeHandler was OK. It may replace
  // `status` with an error.
  virtual void AfterHandler(Context& /*context*/, absl::Status& /*status*/) {}
};

}  // namespace waybill
