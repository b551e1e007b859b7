// grpc.health.v1.Health, which needs no credential.
#pragma once

#include <memory>
#include <string_view>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/conversation.h"

namespace waybill::plain_grpc {

bool IsHealthMethod(std::string_view path);

std::shared_ptr<Conversation> NewHealthCall(std::shared_ptr<transport::IncomingCall> exchange,
                                            const gateway::Gateway& gateway);

}  // namespace waybill::plain_grpc
