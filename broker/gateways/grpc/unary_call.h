#pragma once

#include <memory>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/call_limiter.h"
#include "broker/gateways/grpc/server_call.h"

namespace waybill::plain_grpc {

// Turns a gRPC call into a Waybill call, and its result into the answer. If the method turns out to stream,
// it hands the call over to a StreamCall.
std::shared_ptr<ServerCall> NewUnaryCall(std::shared_ptr<transport::IncomingCall> incoming,
                                         gateway::Gateway& gateway, const Limits& limits,
                                         std::shared_ptr<CallLimiter::Slot> slot);

}  // namespace waybill::plain_grpc
