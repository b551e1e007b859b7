// FireAndForget's API.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "broker/core/clients/permit.h"
#include "broker/gateways/http/dispatch.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/task.h"
#include "broker/gateways/http/typed_call.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/options.pb.h"

namespace waybill::http {
namespace {

namespace pb = google::protobuf;

const config::Task* Configured(const Visit& visit, const std::string& type) {
  const auto found = std::ranges::find(visit.config->tasks, type, &config::Task::type);
  return found == visit.config->tasks.end() ? nullptr : &*found;
}

// A broker whose file lists no applications would make one for a misspelt type, and nobody would read it.
absl::Status CheckExists(const Visit& visit, const std::string& application) {
  if (!visit.config->settings.applications.empty()) return absl::OkStatus();
  const absl::StatusOr<Client> own = visit.gateway.ClientFor(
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

absl::StatusOr<config::Task> ExecutorOf(const Visit& visit, const std::string& type) {
  if (const config::Task* mapped = Configured(visit, type)) return *mapped;
  absl::Status known = wire::CheckName("MessageType", type);
  if (known.ok()) known = CheckExists(visit, type);
  if (!known.ok()) return known;
  return config::Task{.type = type, .address = type};
}

// A request that is nothing but `string data` takes any text. For others, the text is their JSON.
std::string RequestJson(const pb::Descriptor& type, const std::string& data) {
  const bool takes_text = type.field_count() == 1 && absl::EqualsIgnoreCase(type.field(0)->name(), "data") &&
                          type.field(0)->type() == pb::FieldDescriptor::TYPE_STRING &&
                          !type.field(0)->is_repeated();
  return takes_text ? view::JsonObject().Text(type.field(0)->name(), data).ToString() : data;
}

// A name without a node means wherever a task for it goes: its home, or a route's destinations. An empty
// address stands for every queue of this node.
absl::StatusOr<std::vector<Address>> QueuesToRetry(const Visit& visit) {
  if (visit.subject.empty()) return std::vector<Address>(1);
  const config::Task* mapped = Configured(visit, visit.subject);
  const Address queue = mapped != nullptr ? mapped->address : visit.subject;
  if (absl::Status valid = queue.Check(); !valid.ok()) return valid;
  if (!queue.node().empty()) return std::vector{queue};
  admin::Request request;
  request.mutable_explain()->set_source(visit.source);
  request.mutable_explain()->set_destination(queue.ToString());
  if (mapped != nullptr) request.mutable_explain()->set_method(mapped->method);
  const absl::StatusOr<admin::Response> response = Admin(visit.client).Ask(std::move(request));
  if (!response.ok()) return response.status();
  std::vector<Address> queues;
  queues.reserve(response->explanation().destinations_size());
  for (const auto& place : response->explanation().destinations()) queues.emplace_back(place.address());
  return queues;
}

}  // namespace

absl::Status EnqueueTask(Visit& visit) {
  absl::StatusOr<Task> task = Task::Parse(visit.request.body);
  if (!task.ok()) return task.status();
  const absl::StatusOr<config::Task> executor = ExecutorOf(visit, task->type);
  if (!executor.ok()) return executor.status();
  CallOptions& options = visit.terms.options;
  if (task->execute_at > absl::Now()) options.at = task->execute_at;

  absl::StatusOr<std::string> payload = task->data;
  bool takes_batches = false;
  if (!executor->method.empty()) {
    const absl::StatusOr<HostedMethod> method =
        HostedMethod::Find(visit, executor->address, executor->method);
    if (!method.ok()) return method.status();
    const pb::Descriptor& type = *method->descriptor->input_type();
    payload = Encode(*method->schema, type, RequestJson(type, task->data), options);
    if (!payload.ok()) return payload.status();
    takes_batches = method->descriptor->options().GetExtension(waybill::method).has_bulk();
  }

  Response echo{.content_type = "application/json", .body = std::move(visit.request.body)};
  if (task->is_bulk && !takes_batches)
    echo.headers.emplace_back("waybill-warning", "IsBulk has no effect: the executor is not a bulk method");
  return Dispatch(visit, executor->address, {.method = executor->method, .payload = *std::move(payload)},
                  [echo = std::move(echo)](const Success& /*success*/) { return echo; });
}

absl::Status RetryTasks(Visit& visit) {
  admin::Request request;
  request.mutable_retry_dead();
  if (absl::Status allowed = core::Permit(visit.account).CheckRequest(request); !allowed.ok()) return allowed;
  const absl::StatusOr<std::vector<Address>> queues = QueuesToRetry(visit);
  if (!queues.ok()) return queues.status();
  uint64_t retried = 0;
  absl::Status status;
  for (const Address& queue : *queues) {
    request.set_node(std::string(queue.node()));
    request.mutable_retry_dead()->set_application(std::string(queue.application()));
    const absl::StatusOr<admin::Response> response = Admin(visit.client).AskAll(request);
    if (response.ok()) retried += response->affected();
    status.Update(response.status());
  }
  if (status.ok()) visit.Respond(view::JsonObject().Number("retried", retried));
  return status;
}

}  // namespace waybill::http
