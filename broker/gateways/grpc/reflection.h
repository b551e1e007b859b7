// gRPC's server reflection, v1 and v1alpha, for the hosted services that the caller may call or look at.
#pragma once

#include <memory>
#include <string_view>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/server_call.h"

namespace waybill::plain_grpc {

bool IsReflectionMethod(std::string_view path);

std::shared_ptr<ServerCall> NewReflectionCall(std::shared_ptr<transport::IncomingCall> incoming,
                                              gateway::Gateway& gateway);

}  // namespace waybill::plain_grpc
