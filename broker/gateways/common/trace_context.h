// W3C Trace Context: https://www.w3.org/TR/trace-context/
#pragma once

#include <map>
#include <string>

#include "waybill/call_options.h"

namespace waybill::gateway {

// The `traceparent` and `tracestate` that may be passed on, out of a request's headers with lower-case names.
// A parent that is missing, repeated or invalid gives neither. An invalid state is left out whole.
Headers TraceContextIn(const std::multimap<std::string, std::string>& headers);

}  // namespace waybill::gateway
