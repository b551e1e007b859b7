// What a gRPC call's metadata says, apart from the options and trace context that
// gateway::ReadRequestOptions() reads.
#pragma once

#include "absl/status/statusor.h"
#include "broker/gateways/common/gateway.h"
#include "rpc/transport/incoming_call.h"
#include "waybill/call_options.h"

namespace waybill::plain_grpc {

gateway::Credentials CredentialsOf(const transport::IncomingCall& incoming);

// The metadata that becomes the message's headers. The values of a repeated name are joined by commas, as in
// HTTP. Binary ones cannot be, which is INVALID_ARGUMENT.
absl::StatusOr<Headers> HeadersOf(const transport::IncomingCall::Metadata& metadata);

// Those of a server's headers or trailers that its caller gets. Any instance may have written them, and gRPC
// aborts on a name or a value that it does not allow.
transport::IncomingCall::Metadata MetadataOf(
    const google::protobuf::RepeatedPtrField<wire::Header>& from_server);

}  // namespace waybill::plain_grpc
