// The headers of requests to endpoints: which names are free to use, and `endpoint_options.headers`.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/config/section.h"
#include "waybill/admin.pb.h"

namespace waybill::config {

// CGI-style servers treat '_', '.' and '-' in a name as the same character. This writes them all as '-'.
std::string WithDashes(std::string name);

// Whether a sender or the configuration may set the header of this lower-case name.
bool IsFreeHeaderName(const std::string& name);

// Reads the key "headers" of an application's `endpoint_options`.
void ReadEndpointHeaders(Section& table, const std::string& folder, admin::ApplicationSettings& application);

// Reads the header's secret, which follows its prefix. No error shows it.
absl::StatusOr<std::string> SecretOf(const admin::EndpointOptions::Header& header);

}  // namespace waybill::config
