#pragma once

#include <string>

#include "absl/status/status.h"
#include "waybill/client_options.h"

namespace waybill::security_test {

// Sends one message as a plain gRPC client would, to the options' broker and with their credentials.
absl::StatusCode PlainCall(const ClientOptions& options, const std::string& method,
                           const std::string& request);

}  // namespace waybill::security_test
