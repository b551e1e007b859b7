#pragma once

#include "broker/config/config.h"
#include "broker/config/section.h"

namespace waybill::config {

// Reads each [[application]] and [[task]].
void ReadApplications(Section& top, Config& config);

}  // namespace waybill::config
