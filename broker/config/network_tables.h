#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "broker/config/section.h"
#include "broker/core/settings.h"

namespace waybill::config {

// Checks the name of one node: no fleet, and not "this".
absl::Status CheckNodeName(std::string_view name);

// Reads every [[node]] and [[route]] of the top table.
void ReadNetwork(Section& top, core::Settings& settings);

}  // namespace waybill::config
