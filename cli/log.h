#pragma once

#include <string>

#include "broker/core/notice.h"

namespace waybill::cli {

// Writes a line of the broker's log to standard error, with the time. Thread-safe.
void Log(core::Severity severity, const std::string& text);

// Chooses between plain lines and JSON objects with time, level and message.
void SetJsonLog(bool json);

// Turns off the logs of gRPC and Protocol Buffers, except for fatal errors, since their failures also reach
// us as statuses. Setting GRPC_VERBOSITY brings gRPC's log back.
void QuietenLibraries();

}  // namespace waybill::cli
