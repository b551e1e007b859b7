#pragma once

#include "absl/status/status.h"
#include "waybill/admin.pb.h"

// The rules for nodes and routes, whether they come from a file or through the admin API.
namespace waybill::wire {

absl::Status CheckSettings(const admin::NodeSettings& node);
absl::Status CheckSettings(const admin::RouteSettings& route);
absl::Status CheckEndpoint(std::string_view url);
// Its endpoints and their options.
absl::Status CheckEndpoints(const admin::ApplicationSettings& application);

}  // namespace waybill::wire
