#pragma once

#include <memory>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/conversation.h"
#include "broker/gateways/grpc/room.h"

namespace waybill::plain_grpc {

// Turns a gRPC call into a Waybill call, and its result into the answer.
std::shared_ptr<Conversation> NewUnaryCall(std::shared_ptr<transport::IncomingCall> exchange,
                                           gateway::Gateway& gateway, const Limits& limits,
                                           std::shared_ptr<Room::Seat> seat);

}  // namespace waybill::plain_grpc
