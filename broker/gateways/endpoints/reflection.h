#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/message.pb.h"

namespace waybill::endpoints {

// Sends one request to "pkg.Service/Method", ends the stream, and gives the one response.
using Ask = std::function<absl::StatusOr<std::string>(const std::string& method, const std::string& request)>;

// A server's services, but for gRPC's own, by reflection v1 or else v1alpha. UNIMPLEMENTED if it has neither.
absl::StatusOr<wire::Schema> Reflect(const Ask& ask);

}  // namespace waybill::endpoints
