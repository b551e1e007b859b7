#pragma once

#include <string>

#include "broker/gateways/http/request_context.h"
#include "broker/gateways/http/typed_call.h"

namespace waybill::http {

// Makes a call of a streaming method, and responds with its replies as they come. `name` is
// "pkg.Service/Method". A method that streams its requests is UNIMPLEMENTED.
absl::Status CallStreamingMethod(RequestContext& context, const Address& to, const std::string& name,
                                 const HostedMethod& method);

}  // namespace waybill::http
