#pragma once

#include "broker/config/section.h"
#include "broker/core/settings.h"

namespace waybill::config {

// Reads every [[schedule]] of the top table. `settings` must have the file's nodes. `names_node` says whether
// the file has `node` under [broker].
void ReadSchedules(Section& top, bool names_node, core::Settings& settings);

}  // namespace waybill::config
