// What keeps a page on another site from driving the API through a visitor's browser.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/gateways/http/exchange.h"

namespace waybill::http {

// Refuses a Host that is neither an IP address, localhost, the listener's `own` nor one of `names`. Any other
// name may be a stranger's, made to resolve to this machine.
absl::Status CheckHost(const Request& request, const std::string& own, const std::vector<std::string>& names);

// Refuses an Origin other than the request's own Host, or one of `names` with its default port.
absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names);

// Refuses a body whose type a page can send without the server's consent, and one that is compressed.
std::optional<Response> CheckContent(const Request& request, bool must_be_json);

}  // namespace waybill::http
