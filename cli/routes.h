// Routes as the command line spells them, and as JSON.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

// "CONDITION=VALUE,..." with the configuration file's conditions, or "any".
absl::StatusOr<admin::RouteSettings::Filter> ReadFilter(std::string_view text);
// "ADDRESS" or "ADDRESS=WEIGHT".
absl::StatusOr<admin::RouteSettings::Target> ReadTarget(std::string_view text);
absl::StatusOr<admin::RouteSettings::Distribution> ReadDistribution(std::string_view text);

view::JsonObject RouteJson(const admin::RouteStatus& route);
void PrintRoutes(const google::protobuf::RepeatedPtrField<admin::RouteStatus>& routes);

view::JsonObject ExplanationJson(const admin::Explanation& explanation);
void PrintExplanation(const admin::Explanation& explanation);

}  // namespace waybill::cli
