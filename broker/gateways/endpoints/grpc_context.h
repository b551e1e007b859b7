// What unary and streaming calls to a gRPC server have in common.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <string>

#include "broker/gateways/endpoints/grpc_call.h"

namespace waybill::endpoints {

// Gives the context the request's deadline and headers.
void PrepareContext(const GrpcRequest& request, grpc::ClientContext& context);

std::string BytesOf(const grpc::ByteBuffer& buffer);

// Only once the server's initial metadata has come.
wire::ReplyMetadata ServerHeadersOf(const grpc::ClientContext& context);
// The status and the metadata of a call that has finished.
GrpcResult ResultOfCall(const grpc::ClientContext& context, const grpc::Status& status);

// The error for a server that was to give one reply and gave `replies`, or else `status`.
absl::Status CheckOneReply(const absl::Status& status, int replies);

}  // namespace waybill::endpoints
