#pragma once

#include <any>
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
  // For this interceptor to get back in AfterCall(): a start time, say, or a tracing span.
  std::any note{};
};

// A call that is done. Valid during the call that it is passed to.
struct Completed {
  const Address& to;
  std::string_view method;
  std::string_view topic;
  MessageId id;
  const absl::Status& status;
  // What this interceptor left in Outgoing::note.
  std::any note{};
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
  // On the client's callback thread, when a call that passed every BeforeCall is done. It must not throw.
  virtual void AfterCall(const Completed& /*call*/) {}

  // On the handler's thread. An error takes the place of the handler.
  virtual absl::Status BeforeHandler(Context& /*context*/) { return absl::OkStatus(); }
  // On the thread that finishes the call, if this interceptor's BeforeHandler was OK. It may replace
  // `status` with an error.
  virtual void AfterHandler(Context& /*context*/, absl::Status& /*status*/) {}
};

}  // namespace waybill
