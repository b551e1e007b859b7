#pragma once

#include <string>

#include "absl/status/status.h"
#include "waybill/client_options.h"

namespace waybill::certificates {

// Checks that peers would accept these files as the node's. gRPC would only fail each handshake, and not say
// why.
absl::Status CheckNodeFiles(const TlsOptions& tls, const std::string& node);

}  // namespace waybill::certificates
