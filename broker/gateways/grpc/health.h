// grpc.health.v1.Health, which needs no credential.
#pragma once

#include <memory>
#include <string_view>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/server_call.h"

namespace waybill::plain_grpc {

bool IsHealthMethod(std::string_view path);

std::shared_ptr<ServerCall> NewHealthCall(std::shared_ptr<transport::IncomingCall> incoming,
                                          const gateway::Gateway& gateway);

}  // namespace waybill::plain_grpc
