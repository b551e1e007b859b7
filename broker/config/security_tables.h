#pragma once

#include "broker/config/config.h"
#include "broker/config/section.h"

namespace waybill::config {

// Reads [tls] and each [[account]].
void ReadSecurity(Section& top, Config& config);

}  // namespace waybill::config
