#pragma once

#include "absl/status/status.h"
#include "rpc/transport/incoming_call.h"

namespace waybill::plain_grpc {

inline constexpr const char* kIdMetadata = "waybill-id";

// An error as a gRPC client gets it: its code, text and details, trailers with its progress and its id, and
// the trailers of the server that gave it.
//
// Most clients take 8 KiB of trailers, and report more as an error of their own, which hides the real one. So
// details and server trailers that do not fit are left out, the text is cut, and it then says so.
transport::IncomingCall::Response ErrorResponse(
    const absl::Status& error, const transport::IncomingCall::Metadata& server_trailers = {});

// The same for a call that did not run.
transport::IncomingCall::Response RefusalResponse(const absl::Status& why);

}  // namespace waybill::plain_grpc
