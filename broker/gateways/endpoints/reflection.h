#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/schema_builder.h"

namespace waybill::endpoints {

using ResponseCallback = std::function<void(absl::StatusOr<std::string>)>;
// Sends one request to "pkg.Service/Method", ends the stream, and later passes on the one response.
using ReflectionCall =
    std::function<void(const std::string& method, std::string request, const ResponseCallback& on_response)>;

// Reads a server's services, except gRPC's own, by reflection v1 or else v1alpha. The error is UNIMPLEMENTED
// if the server has neither.
void FetchSchema(ReflectionCall call, std::function<void(absl::StatusOr<ReflectedSchema>)> done);

}  // namespace waybill::endpoints
