#pragma once

#include <memory>

#include "absl/status/status.h"
#include "waybill/client.h"
#include "waybill/method.h"
#include "waybill/stream.h"

namespace waybill::internal {

// Starts a direct streaming call. The stream keeps its client open.
std::shared_ptr<CallerStream> OpenDirectStream(const Client& client, const Address& to, RawCall call,
                                               Streaming streaming, const CallOptions& options);

// A stream whose call never left the process.
std::shared_ptr<CallerStream> RefusedStream(const absl::Status& why);

}  // namespace waybill::internal
