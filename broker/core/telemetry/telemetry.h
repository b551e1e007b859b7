#pragma once

#include <cstddef>

#include "broker/core/telemetry/failure_log.h"
#include "broker/core/telemetry/tracer.h"

namespace waybill::core {

// What the node's parts tell of their work. None of it is stored, and no decision depends on it.
struct Telemetry {
  Tracer tracer;
  FailureLog log;
  // Shared by every MethodTable.
  size_t methods = 0;
};

}  // namespace waybill::core
