#pragma once

#include "broker/config/config.h"
#include "broker/config/section.h"

namespace waybill::config {

// Reads [telemetry].
void ReadTelemetry(Section& table, Config& config);

}  // namespace waybill::config
