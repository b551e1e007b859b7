#pragma once

#include <string>
#include <string_view>

#include "waybill/call_options.h"
#include "waybill/client_options.h"
#include "waybill/context.h"
#include "waybill/message.pb.h"

// Converts the public option structs to wire messages.
namespace waybill::internal {

wire::Rule RuleOf(Delivery delivery);
wire::RetryPolicy ToWireRetry(const RetryPolicy& policy);

// The caller sets the message's id, destination and rule.
wire::Message ToWireMessage(std::string_view method, std::string payload, const CallOptions& options);

// Checks a handler's send, which has its rule, without its payload. That needs no broker, so it is done at
// once, also in a unit test.
absl::Status CheckOptionsOf(const Context::Sent& sent);

// Makes a message a child of the one being handled, unless its options say otherwise.
void InheritFromHandler(const Context& context, CallOptions& options);

}  // namespace waybill::internal
