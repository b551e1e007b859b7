#pragma once

#include <memory>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/call_limiter.h"
#include "broker/gateways/grpc/call_plan.h"
#include "broker/gateways/grpc/server_call.h"

namespace waybill::plain_grpc {

// Relays a gRPC call of a streaming method. It takes a message from one side only while the other has room.
std::shared_ptr<ServerCall> NewStreamCall(std::shared_ptr<transport::IncomingCall> incoming,
                                          gateway::Gateway& gateway, const Limits& limits,
                                          std::shared_ptr<CallLimiter::Slot> slot, CallPlan plan);

}  // namespace waybill::plain_grpc
