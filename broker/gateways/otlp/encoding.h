#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "broker/core/span.h"

namespace waybill::otlp {

// The body of a request to a collector.
std::string EncodeRequest(const std::string& service_name, const std::string& node,
                          const std::vector<core::Span>& spans);

// How many spans the body of a successful response rejects.
uint64_t RejectedIn(const std::string& response);

}  // namespace waybill::otlp
