#pragma once

#include "absl/status/status.h"
#include "view/json_value.h"

namespace waybill::http {

// A request about schedules may use the configuration file's forms, such as "every": "10s", and give its
// payload as an object. This rewrites them in protobuf's JSON mapping.
absl::Status ExpandScheduleForms(view::JsonValue& request);

}  // namespace waybill::http
