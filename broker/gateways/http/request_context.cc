#include "broker/gateways/http/request_context.h"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/http/responses.h"
#include "waybill/admin.h"

namespace waybill::http {

absl::Status ServerState::AddWaitingRequest() {
  if (++waiting_requests <= max_waiting_requests) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(max_waiting_requests, " requests wait for results already"));
}

std::optional<std::string> RequestContext::Parameter(const std::string& name) const {
  const auto found = request.target.query.find(name);
  return found == request.target.query.end() ? std::nullopt : std::optional(found->second);
}

void RequestContext::Respond(const view::JsonObject& json) const {
  writer->Write(JsonResponse(json.ToString()));
}

void RunRequestJob(ResponseWriter& writer, absl::FunctionRef<absl::Status()> job) {
  absl::Status status;
  try {
    status = job();
  } catch (const std::exception& error) {
    status = absl::InternalError(absl::StrCat("the request has failed in the broker: ", error.what()));
  }
  if (!status.ok()) writer.Write(ErrorResponse(status));
}

void PostRequestJob(WorkerPool& workers, const std::string& group, std::shared_ptr<ResponseWriter> writer,
                    std::function<absl::Status()> job) {
  workers.Post(group, [writer = std::move(writer), job = std::move(job)] { RunRequestJob(*writer, job); });
}

absl::Status ContinueInGroup(RequestContext& context, const std::string& group, RouteHandler next) {
  const auto moved = std::make_shared<RequestContext>(std::move(context));
  moved->worker_group = group;
  PostRequestJob(moved->server->workers, group, moved->writer,
                 [moved, next = std::move(next)] { return next(*moved); });
  return absl::OkStatus();
}

absl::Status ContinueForNode(RequestContext& context, const std::string& node, RouteHandler next) {
  if (node.empty() || node == context.client.node()) return next(context);
  const std::string group = "node " + node;
  if (context.server->workers.QueueLength(group) >= kMaxQueuedPerNode) {
    return absl::ResourceExhaustedError(absl::StrCat(kMaxQueuedPerNode, " requests already wait to ask ",
                                                     node == kAnyNode ? "other nodes" : node));
  }
  return ContinueInGroup(context, group, std::move(next));
}

std::string FirstRemoteNode(const RequestContext& context, const MessageId& id) {
  if (id.node() != context.client.node()) return id.node();
  admin::Request request;
  *request.mutable_trace() = ToWire(id);
  const admin::Response here = Admin(context.client).Ask(std::move(request)).value_or(admin::Response());
  for (const admin::MessageReport& report : here.messages()) {
    if (report.state() == admin::MessageReport::FORWARDED) return report.next_node();
  }
  return "";
}

}  // namespace waybill::http
