#include "broker/gateways/grpc/workflow_call.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/authorizer.h"
#include "broker/gateways/common/request_options.h"
#include "broker/gateways/common/run_access.h"
#include "broker/gateways/grpc/metadata.h"
#include "codegen/call_rules.h"
#include "codegen/encoded_schema.h"
#include "google/protobuf/util/time_util.h"
#include "view/payloads.h"
#include "view/redaction.h"
#include "view/text.h"
#include "waybill/wire_id.h"
#include "waybill/workflow_service.pb.h"

namespace waybill::plain_grpc {
namespace {

constexpr std::string_view kGetRun = "/waybill.Workflows/GetRun";
constexpr std::string_view kAwaitRun = "/waybill.Workflows/AwaitRun";
constexpr size_t kMaxRunQueryBytes = 4096;

// A proto3 string must be UTF-8.
std::string AsUtf8(const std::string& bytes) { return view::IsUtf8(bytes) ? bytes : view::Printable(bytes); }

WorkflowRunStatus StatusWithoutReply(const wire::RunReport& run) {
  using google::protobuf::util::TimeUtil;
  WorkflowRunStatus status;
  WorkflowRunStatus::State state = WorkflowRunStatus::STATE_UNKNOWN;
  WorkflowRunStatus::State_Parse(wire::RunReport::State_Name(run.state()), &state);
  status.set_state(state);
  status.set_id(FromWire(run.start()).ToString());
  status.set_status(AsUtf8(run.status()));
  status.set_waiting_for(AsUtf8(run.waiting_for()));
  *status.mutable_started_at() = TimeUtil::MillisecondsToTimestamp(run.started_at_ms());
  *status.mutable_updated_at() = TimeUtil::MillisecondsToTimestamp(run.updated_at_ms());
  if (run.has_error()) {
    status.mutable_error()->set_code(run.error().code());
    status.mutable_error()->set_message(AsUtf8(run.error().message()));
  }
  return status;
}

class WorkflowsCall final : public ServerCall {
 public:
  WorkflowsCall(std::shared_ptr<transport::IncomingCall> call, gateway::Gateway& gateway,
                const Limits& limits, std::shared_ptr<CallLimiter::Slot> slot)
      : ServerCall(std::move(call)), gateway_(gateway), limits_(limits), slot_(std::move(slot)) {}

 private:
  void Start() override {
    absl::StatusOr<core::Account> account = gateway_.Authenticate(CredentialsOf(incoming()));
    if (!account.ok()) return Refuse(account.status());
    account_ = *std::move(account);
    SetTimer(limits_.request_time, [this] { Refuse(absl::DeadlineExceededError("no request has come")); });
    Read([this](const std::optional<std::string>& request) {
      ClearTimer();
      WorkflowRunQuery query;
      if (!request || request->size() > kMaxRunQueryBytes || !query.ParseFromString(*request))
        return Refuse(absl::InvalidArgumentError("the request is not a WorkflowRunQuery of at most 4 KiB"));
      if (const absl::Status started = StartWait(query); !started.ok()) Refuse(started);
    });
  }

  absl::Status StartWait(const WorkflowRunQuery& query) {
    const absl::StatusOr<gateway::RequestOptions> asked = gateway::ReadRequestOptions(incoming().metadata());
    if (!asked.ok()) return asked.status();
    if (query.key().empty()) return absl::InvalidArgumentError("name the run's key");
    const Address address = query.address();
    const absl::StatusOr<std::string> node = gateway::NodeOfRuns(gateway_, account_, address);
    if (!node.ok()) return node.status();
    owner_ = view::Receiver::At(std::string(address.application()), *node).address;
    if (absl::Status allowed = slot_->SetAddress(owner_); !allowed.ok()) return allowed;
    source_ = core::Authorizer(account_).NameFor(asked->as.empty() ? "grpc" : asked->as);
    absl::StatusOr<gateway::ClientPool::Lease> client = gateway_.LeaseClient(account_, source_);
    if (!client.ok()) return client.status();

    gateway::RunQuery run{
        .client = *std::move(client), .node = *node, .awaits_end = incoming().method() == kAwaitRun};
    run.selection.set_application(std::string(address.application()));
    run.selection.set_key(query.key());
    run.selection.set_method(query.method());
    const auto seen = std::make_shared<absl::StatusOr<wire::RunReport>>();
    wait_ = gateway_.run_waiters().Start(
        std::move(run), [seen, resume = BindToThread([this, seen] { Answer(*seen); })](const auto& report) {
          *seen = report;
          resume();
        });
    if (asked->options.timeout) SetTimer(*asked->options.timeout, [this] { wait_->Finish(); });
    return absl::OkStatus();
  }

  void Answer(const absl::StatusOr<wire::RunReport>& run) {
    if (!run.ok()) return Refuse(run.status());
    WorkflowRunStatus status = StatusWithoutReply(*run);
    absl::Status made = run->has_reply() ? AddReply(*run, status) : absl::OkStatus();
    if (made.ok()) made = slot_->ReserveReply(status.ByteSizeLong());
    made.ok() ? Finish({.reply = status.SerializeAsString()}, slot_) : Refuse(made);
  }

  absl::Status AddReply(const wire::RunReport& run, WorkflowRunStatus& status) const {
    const absl::StatusOr<std::shared_ptr<view::Schema>> schema = gateway_.SchemaOf(account_, owner_);
    if (!schema.ok()) return schema.status();
    const absl::StatusOr<const google::protobuf::MethodDescriptor*> rpc = (*schema)->FindMethod(run.method());
    if (!rpc.ok()) return rpc.status();
    const google::protobuf::Descriptor& type = *(*rpc)->output_type();
    status.set_reply_is_masked(gateway::MasksReply(account_, source_, run) && view::MayHoldSensitive(type));
    status.mutable_reply()->set_type_url(absl::StrCat("type.googleapis.com/", type.full_name()));
    status.mutable_reply()->set_value(
        status.reply_is_masked() ? view::WithoutSensitiveFields(**schema, type, run.reply()).value_or("")
                                 : run.reply());
    return absl::OkStatus();
  }

  gateway::Gateway& gateway_;
  const Limits& limits_;
  const std::shared_ptr<CallLimiter::Slot> slot_;
  core::Account account_;
  // The name that the caller goes by, and the run's APPLICATION@NODE.
  std::string source_;
  std::string owner_;
  std::shared_ptr<gateway::RunWaiters::Wait> wait_;
};

bool HasWorkflow(const view::Schema& hosted) {
  for (const std::string& name : hosted.services()) {
    const google::protobuf::ServiceDescriptor* found = hosted.pool().FindServiceByName(name);
    for (int i = 0; found != nullptr && i < found->method_count(); ++i) {
      if (codegen::CallRulesOf(*found->method(i)).value_or(codegen::CallRules()).workflow) return true;
    }
  }
  return false;
}

}  // namespace

bool IsWorkflowsMethod(std::string_view path) { return path == kGetRun || path == kAwaitRun; }

std::shared_ptr<ServerCall> NewWorkflowsCall(std::shared_ptr<transport::IncomingCall> incoming,
                                             gateway::Gateway& gateway, const Limits& limits,
                                             std::shared_ptr<CallLimiter::Slot> slot) {
  return std::make_shared<WorkflowsCall>(std::move(incoming), gateway, limits, std::move(slot));
}

std::shared_ptr<view::Schema> WorkflowsSchemaFor(const view::Schema& hosted) {
  if (!HasWorkflow(hosted)) return nullptr;
  return view::Schema::Decode(codegen::EncodeSchema({WorkflowRunQuery::descriptor()->file()}))
      .value_or(nullptr);
}

}  // namespace waybill::plain_grpc
