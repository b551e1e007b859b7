// gRPC's server reflection, v1 and v1alpha, for the hosted services that the caller may call or look at.
#pragma once

#include <memory>
#include <string_view>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/conversation.h"

namespace waybill::plain_grpc {

bool IsReflectionMethod(std::string_view path);

std::shared_ptr<Conversation> NewReflectionCall(std::shared_ptr<transport::IncomingCall> exchange,
                                                gateway::Gateway& gateway);

}  // namespace waybill::plain_grpc
