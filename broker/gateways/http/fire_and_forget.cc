// The routes of FireAndForget's API.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "broker/core/common/authorizer.h"
#include "broker/gateways/http/dispatch.h"
#include "broker/gateways/http/enqueue_request.h"
#include "broker/gateways/http/reasons.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "broker/gateways/http/typed_call.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/options.pb.h"

namespace waybill::http {
namespace {

namespace pb = google::protobuf;

const config::Task* FindTask(const RequestContext& context, const std::string& type) {
  const auto found = std::ranges::find(context.config->tasks, type, &config::Task::type);
  return found == context.config->tasks.end() ? nullptr : &*found;
}

// Refuses an unknown application. A broker whose file lists none would create one for a misspelt type, and
// nobody would read its queue.
absl::Status CheckExists(const RequestContext& context, const std::string& application) {
  if (!context.config->settings.applications.empty()) return absl::OkStatus();
  const absl::StatusOr<Client> own = context.gateway.ClientFor(
      {.name = core::kOwnAccount, .role = core::Account::Role::kAdmin}, wire::kBrokerName);
  if (!own.ok()) return own.status();
  admin::Request request;
  request.mutable_list_states()->set_application(application);
  request.mutable_list_states()->set_limit(1);
  absl::Status found = Admin(*own).Ask(std::move(request)).status();
  if (!absl::IsNotFound(found)) return found;
  return absl::NotFoundError(absl::StrCat("unknown MessageType ", wire::Quoted(application),
                                          ": no application has that name, and no [[task]] maps it"));
}

absl::StatusOr<config::Task> ExecutorOf(const RequestContext& context, const std::string& type) {
  if (const config::Task* mapped = FindTask(context, type)) return *mapped;
  absl::Status known = wire::CheckName("MessageType", type);
  if (known.ok()) known = CheckExists(context, type);
  if (!known.ok()) return known;
  return config::Task{.type = type, .address = type};
}

// If the request's only field is `string data`, the text goes into that field. Otherwise it is the JSON.
std::string RequestJson(const pb::Descriptor& type, const std::string& data) {
  const bool takes_text = type.field_count() == 1 && absl::EqualsIgnoreCase(type.field(0)->name(), "data") &&
                          type.field(0)->type() == pb::FieldDescriptor::TYPE_STRING &&
                          !type.field(0)->is_repeated();
  return takes_text ? view::JsonObject().Text(type.field(0)->name(), data).ToString() : data;
}

// A name without a node stands for the queues that its tasks go to: on its home node, or a route's
// destinations. An empty address stands for every queue of this node.
absl::StatusOr<std::vector<Address>> QueuesToRetry(const RequestContext& context) {
  if (context.subject.empty()) return std::vector<Address>(1);
  const config::Task* mapped = FindTask(context, context.subject);
  const Address queue = mapped != nullptr ? mapped->address : context.subject;
  if (absl::Status valid = queue.Check(); !valid.ok()) return valid;
  if (!queue.node().empty()) return std::vector{queue};
  admin::Request request;
  request.mutable_explain()->set_source(context.source);
  request.mutable_explain()->set_destination(queue.ToString());
  if (mapped != nullptr) request.mutable_explain()->set_method(mapped->method);
  const absl::StatusOr<admin::Response> response = Admin(context.client).Ask(std::move(request));
  if (!response.ok()) return response.status();
  std::vector<Address> queues;
  queues.reserve(response->explanation().destinations_size());
  for (const auto& place : response->explanation().destinations()) queues.emplace_back(place.address());
  return queues;
}

absl::Status SendTask(RequestContext& context, const EnqueueRequest& task, const config::Task& executor) {
  CallOptions& options = context.request_options.options;
  if (task.execute_at > absl::Now()) options.at = task.execute_at;

  absl::StatusOr<std::string> payload = task.data;
  bool takes_batches = false;
  if (!executor.method.empty()) {
    const absl::StatusOr<HostedMethod> method =
        HostedMethod::Find(context, executor.address, executor.method);
    if (!method.ok()) return method.status();
    if (method->rules.streaming != codegen::Streaming::kNone)
      return absl::UnimplementedError(executor.method + " streams, and so cannot run a task");
    const pb::Descriptor& type = *method->descriptor->input_type();
    payload = EncodeJson(*method->schema, type, RequestJson(type, task.data), options);
    if (!payload.ok()) return payload.status();
    if (absl::Status keyed = codegen::CheckRunKey(method->rules, options.key); !keyed.ok()) return keyed;
    takes_batches = method->descriptor->options().GetExtension(waybill::method).has_bulk();
  } else if (task.data_is_json) {
    options.headers["content-type"] = "application/json";
  }

  Response echo{.content_type = "application/json", .body = std::move(context.request.body)};
  if (task.is_bulk && !takes_batches)
    echo.headers.emplace_back("waybill-warning", "IsBulk has no effect: the executor is not a bulk method");
  return Dispatch(context, executor.address, {.method = executor.method, .payload = *std::move(payload)},
                  [echo = std::move(echo)](const Success& /*success*/) { return echo; });
}

absl::Status RetryQueues(RequestContext& context, admin::Request request,
                         const std::vector<Address>& queues) {
  uint64_t retried = 0;
  absl::Status status;
  for (const Address& queue : queues) {
    request.set_node(std::string(queue.node()));
    request.mutable_retry_dead()->set_application(std::string(queue.application()));
    const absl::StatusOr<admin::Response> response = Admin(context.client).AskAll(request);
    if (response.ok()) retried += response->affected();
    status.Update(response.status());
  }
  if (status.ok()) context.Respond(view::JsonObject().Number("retried", retried));
  return status;
}

}  // namespace

absl::Status EnqueueTask(RequestContext& context) {
  absl::StatusOr<EnqueueRequest> task = EnqueueRequest::Parse(context.request.body);
  if (!task.ok()) return task.status();
  const absl::StatusOr<config::Task> executor = ExecutorOf(context, task->type);
  if (!executor.ok()) return executor.status();
  return ContinueInGroup(context, "enqueue " + task->type,
                         [task = *task, executor = *executor](RequestContext& moved) {
                           return SendTask(moved, task, executor);
                         });
}

absl::Status RetryTasks(RequestContext& context) {
  admin::Request request;
  admin::Selection& selection = *request.mutable_retry_dead();
  if (absl::Status allowed = core::Authorizer(context.account).CheckRequest(request); !allowed.ok())
    return allowed;
  if (const std::optional<std::string> text = context.Parameter("reason")) {
    const absl::StatusOr<admin::MessageReport::Reason> reason = ParseReason(*text);
    if (!reason.ok()) return reason.status();
    selection.set_reason(*reason);
  }
  const absl::StatusOr<std::vector<Address>> queues = QueuesToRetry(context);
  if (!queues.ok()) return queues.status();
  const std::string node = queues->size() == 1 ? std::string(queues->front().node()) : kAnyNode;
  return ContinueForNode(context, node, [request, queues = *queues](RequestContext& moved) {
    return RetryQueues(moved, request, queues);
  });
}

}  // namespace waybill::http
