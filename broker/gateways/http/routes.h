// The API's route handlers. Each is a RouteHandler; server.cc has their paths.
#pragma once

#include "broker/gateways/http/request_context.h"
#include "waybill/admin.h"

namespace waybill::http {

// call_routes.cc
absl::Status CallMethod(RequestContext& context);
absl::Status SendRaw(RequestContext& context);
absl::Status PublishEvent(RequestContext& context);
absl::Status AwaitResult(RequestContext& context);
absl::Status ShowReply(RequestContext& context);

// fire_and_forget.cc
absl::Status EnqueueTask(RequestContext& context);
absl::Status RetryTasks(RequestContext& context);

// admin_routes.cc
absl::Status ServeAdminRequest(RequestContext& context);
absl::Status CancelMessage(RequestContext& context);
absl::Status ShowStatus(RequestContext& context);
absl::Status ShowMetrics(RequestContext& context);
absl::Status ShowTrace(RequestContext& context);
absl::Status ShowAccount(RequestContext& context);
// The parameter `node`, or nothing.
absl::StatusOr<std::string> NodeParameter(const RequestContext& context);
// A report without its payload, and with a sentence about it.
view::JsonObject SummarisedJson(const admin::MessageReport& report);
view::JsonObject UnreachableJson(const Journey::Unreachable& unreachable);

// incident_routes.cc
absl::Status EditDeadLetter(RequestContext& context);
absl::Status ShowCorrelated(RequestContext& context);
absl::Status ChangeSagas(RequestContext& context);

// schema_routes.cc
absl::Status CheckSchemaFiles(RequestContext& context);
absl::Status AddSchemaFiles(RequestContext& context);

// services.cc
absl::Status ListServices(RequestContext& context);

// openapi.cc
absl::Status DescribeApi(RequestContext& context);

}  // namespace waybill::http
