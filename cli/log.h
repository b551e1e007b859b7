#pragma once

#include <string>

#include "broker/core/notice.h"

namespace waybill::cli {

// Writes a line of the broker's log to standard error, with the time. Thread-safe.
void Log(core::Severity severity, const std::string& text);

// From now on each line is a JSON object with time, level and message, or is not.
void SetJsonLog(bool json);

// gRPC and Protocol Buffers log, at length, failures that also reach us as errors. This keeps only their
// last words before an abort. Setting GRPC_VERBOSITY brings gRPC's log back.
void QuietenLibraries();

}  // namespace waybill::cli
