#pragma once

#include <string>
#include <utility>
#include <vector>

#include "waybill/message.pb.h"

namespace waybill::endpoints {

enum class Protocol : uint8_t { kGrpc, kHttp };

using HeaderList = std::vector<std::pair<std::string, std::string>>;

// A request's headers: the waybill- ones, those of the message's own that may be forwarded, and
// for HTTP the content type. Every name and value is valid in the protocol, whatever the sender wrote.
HeaderList HeadersFor(const wire::Message& message, int attempt, Protocol protocol);

// Replaces every header that a server could take for the one with this lower-case name.
void SetHeader(HeaderList& headers, const std::string& name, std::string value);

}  // namespace waybill::endpoints
