// The service waybill.Workflows, which the broker answers itself.
#pragma once

#include <memory>
#include <string_view>

#include "broker/gateways/common/gateway.h"
#include "broker/gateways/grpc/call_limiter.h"
#include "broker/gateways/grpc/server_call.h"

namespace waybill::plain_grpc {

bool IsWorkflowsMethod(std::string_view path);

std::shared_ptr<ServerCall> NewWorkflowsCall(std::shared_ptr<transport::IncomingCall> incoming,
                                             gateway::Gateway& gateway, const Limits& limits,
                                             std::shared_ptr<CallLimiter::Slot> slot);

// The service's schema if one of the given schema's services has a workflow, and otherwise null.
std::shared_ptr<view::Schema> WorkflowsSchemaFor(const view::Schema& hosted);

}  // namespace waybill::plain_grpc
