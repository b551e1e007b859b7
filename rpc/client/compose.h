#pragma once

#include <string>
#include <string_view>

#include "waybill/call_options.h"
#include "waybill/client_options.h"
#include "waybill/context.h"
#include "waybill/message.pb.h"

// From the public option structs to the wire.
namespace waybill::internal {

wire::Rule RuleOf(Delivery delivery);
wire::RetryPolicy Compose(const RetryPolicy& policy);

// A message without its id, destination and rule.
wire::Message Compose(std::string_view method, std::string payload, const CallOptions& options);

// Makes a message a child of the one being handled, unless its options say otherwise.
void Inherit(const Context& context, CallOptions& options);

}  // namespace waybill::internal
