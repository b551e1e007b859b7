// Checks against cross-site requests: a page on another site must not use the API through a browser.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/gateways/http/message.h"

namespace waybill::http {

// Refuses a Host that is neither an IP address, localhost, the listener's `own` nor one of `names`. Any other
// name may be an attacker's that resolves to this machine (DNS rebinding).
absl::Status CheckHost(const Request& request, const std::string& own, const std::vector<std::string>& names);

// Refuses an Origin other than the request's own Host, or one of `names` with its default port.
absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names);

// Refuses a body whose type a page can send without a CORS preflight, and one that is compressed.
std::optional<Response> CheckContent(const Request& request, bool must_be_json);

}  // namespace waybill::http
