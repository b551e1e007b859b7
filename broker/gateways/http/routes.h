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
// The parameter `wait`, or its default.
absl::StatusOr<absl::Duration> WaitTimeOf(const RequestContext& context);

// stored_reply_routes.cc
absl::Status CallForStoredReplies(RequestContext& context, const Address& to, RawCall call);
absl::Status ReadStoredReplies(RequestContext& context);

// watch_route.cc
absl::Status WatchEvents(RequestContext& context);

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
// For a route that first reads, which a reader may. It is to hear at once that it may not change anything.
absl::Status CheckIsAdmin(const RequestContext& context);
// Appends the keys in the member `keys` or `keys_base64`.
absl::Status ReadKeyList(const view::JsonValue& list, std::vector<std::string>& keys);

// workflow_routes.cc
absl::Status ListRuns(RequestContext& context);
absl::Status ShowRun(RequestContext& context);
absl::Status ShowRunStatus(RequestContext& context);
absl::Status AwaitRunResult(RequestContext& context);
absl::Status ExportRun(RequestContext& context);
// The node that has the runs of the application in the path.
absl::StatusOr<std::string> NodeOfRuns(const RequestContext& context);

// workflow_changes.cc
absl::Status ChangeRuns(RequestContext& context);

// schema_routes.cc
absl::Status CheckSchemaFiles(RequestContext& context);
absl::Status AddSchemaFiles(RequestContext& context);

// services.cc
absl::Status ListServices(RequestContext& context);

// openapi.cc
absl::Status DescribeApi(RequestContext& context);

}  // namespace waybill::http
