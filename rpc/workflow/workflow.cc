#include "waybill/workflow.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rpc/common/encoding.h"
#include "rpc/common/to_wire.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/utf8.h"
#include "rpc/wire/workflows.h"
#include "rpc/workflow/workflow_run.h"

namespace waybill {
namespace {

// Fills in the message's payload and options, and checks them.
absl::StatusOr<Context::Sent> CompleteSend(Context::Sent send, internal::TypedRequest request,
                                           const CallOptions& options) {
  absl::StatusOr<std::string> payload = internal::EncodePayload(*request.message);
  if (!payload.ok()) return payload.status();
  send.method = request.method;
  send.payload = *std::move(payload);
  send.options = options;
  if (options.key.empty()) send.options.key = std::move(request.key);
  if (options.tenant.empty()) send.options.tenant = std::move(request.tenant);
  if (!options.delivery) send.options.delivery = Delivery::kPersistent;
  if (absl::Status valid = internal::CheckOptionsOf(send); !valid.ok()) return valid;
  return send;
}

absl::StatusOr<Context::Sent> SendTo(const Address& to, internal::TypedRequest request,
                                     const CallOptions& options) {
  if (absl::Status valid = to.Check(); !valid.ok()) return valid;
  return CompleteSend({.to = to}, std::move(request), options);
}

// For a command that returns no status. False if it is not to be given.
bool MayCommand(internal::WorkflowRun& run, const char* function, const absl::Status& valid = {}) {
  if (!run.AcceptsCommand()) return false;
  if (!valid.ok()) run.log().FailWithMisuse(absl::StrCat(function, "(): ", valid.message()));
  return valid.ok();
}

wire::JournalEntry NamedCommand(wire::JournalEntry::Kind kind, std::string_view name) {
  wire::JournalEntry command;
  command.set_kind(kind);
  command.set_name(std::string(name));
  return command;
}

wire::JournalEntry ChangeMarker(std::string_view name) {
  return NamedCommand(wire::JournalEntry::MARKER, absl::StrCat("changed ", wire::Absl(name)));
}

internal::OperationPtr NewStep(internal::StepRequest request) {
  return internal::OperationPtr(new internal::StepOperation(std::move(request)));
}

}  // namespace

const std::string& Workflow::key() const { return run_.key(); }

bool Workflow::cancelled() const { return run_.cancelled(); }

absl::Time Workflow::Now() const { return absl::FromUnixMillis(run_.log().now_ms()); }

internal::OperationPtr Workflow::NewCall(const Address& to, internal::TypedRequest request,
                                         const CallOptions& options) {
  if (options.delivery.value_or(Delivery::kPersistent) != Delivery::kPersistent)
    return NewStep({.invalid = absl::InvalidArgumentError("a workflow's calls are always persistent")});
  absl::StatusOr<Context::Sent> send = SendTo(to, std::move(request), options);
  if (!send.ok()) return NewStep({.invalid = send.status()});
  return NewStep({.command = internal::RunSender::CommandFor(wire::JournalEntry::CALL, *send),
                  .duration = options.timeout.value_or(absl::InfiniteDuration()),
                  .send = std::make_unique<Context::Sent>(*std::move(send))});
}

internal::OperationPtr Workflow::NewSignal(std::string_view signal, absl::Duration timeout) {
  const internal::WorkflowDefinition& definition = run_.definition();
  if (definition.FindSignal(signal) == nullptr && run_.AcceptsCommand()) {
    run_.log().FailWithMisuse(
        absl::StrCat(wire::Absl(signal), " is no signal of ", wire::Absl(definition.start.name)));
  }
  wire::JournalEntry command;
  command.set_kind(wire::JournalEntry::WAIT);
  command.set_method(std::string(signal));
  return NewStep({.command = std::move(command), .duration = timeout});
}

Task<> Workflow::Sleep(absl::Duration duration) {
  return internal::StepTask<google::protobuf::Empty>(
      NewStep({.command = NamedCommand(wire::JournalEntry::TIMER, "sleep"), .duration = duration}));
}

internal::OperationPtr Workflow::NewRun(std::string_view name, internal::StepFunction function,
                                        const RetryPolicy& retry) {
  wire::JournalEntry command = NamedCommand(wire::JournalEntry::RUN, name);
  *command.mutable_retry() = internal::ToWireRetry(retry);
  if (function.result_type != nullptr)
    command.set_result_type(std::string(function.result_type->full_name()));
  return NewStep({.command = std::move(command), .function = std::move(function)});
}

void Workflow::NoteUndo(const Address& to, internal::TypedRequest request) {
  absl::StatusOr<Context::Sent> undo = SendTo(to, std::move(request), {});
  if (MayCommand(run_, "Undo", undo.status())) run_.sender().NoteUndo(*std::move(undo));
}

void Workflow::SendUntyped(const Address& to, internal::TypedRequest request, const CallOptions& options) {
  absl::StatusOr<Context::Sent> send = SendTo(to, std::move(request), options);
  if (MayCommand(run_, "Send", send.status())) run_.sender().Send(wire::JournalEntry::SEND, *std::move(send));
}

void Workflow::Publish(std::string_view topic, const google::protobuf::Message& event,
                       const CallOptions& options) {
  const std::string event_method = internal::EventMethodOf(event);
  absl::StatusOr<Context::Sent> send = CompleteSend(
      {.topic = std::string(topic)},
      {event_method, &event, internal::KeyFieldOf(event), internal::TenantFieldOf(event)}, options);
  if (MayCommand(run_, "Publish", send.ok() ? wire::CheckTopic(topic) : send.status()))
    run_.sender().Send(wire::JournalEntry::PUBLISH, *std::move(send));
}

uint64_t Workflow::Random() {
  thread_local absl::BitGen generator;
  if (!run_.AcceptsCommand()) return 0;
  auto number = absl::Uniform<uint64_t>(generator);
  wire::JournalEntry marker = NamedCommand(wire::JournalEntry::MARKER, "random");
  const wire::JournalEntry* recorded = run_.log().NextIfMatching(marker);
  if (recorded != nullptr && !absl::SimpleAtoi(recorded->data(), &number))
    run_.log().FailWithMisuse("the journal has lost the value of Random()");
  marker.set_data(absl::StrCat(number));
  run_.log().Add(marker);
  return number;
}

void Workflow::SetStatus(std::string_view status) {
  if (run_.AcceptsCommand())
    run_.SetStatus(std::string(wire::TruncateUtf8(status, wire::kMaxRunStatusBytes)));
}

bool Workflow::Changed(std::string_view name) {
  if (const auto known = run_.changes().find(name); known != run_.changes().end()) return known->second;
  if (!run_.AcceptsCommand()) return false;
  const wire::JournalEntry marker = ChangeMarker(name);
  const bool changed = !run_.log().replaying() || run_.log().NextIfMatching(marker) != nullptr;
  if (changed) run_.log().Add(marker);
  run_.changes().emplace(name, changed);
  return changed;
}

void Workflow::RetireChange(std::string_view name) {
  const wire::JournalEntry marker = ChangeMarker(name);
  if (run_.AcceptsCommand() && run_.log().NextIfMatching(marker) != nullptr) run_.log().Add(marker);
}

absl::Status Workflow::Restart(const google::protobuf::Message& input) {
  const google::protobuf::Message& expected = *run_.definition().start.prototype;
  absl::StatusOr<std::string> payload = internal::EncodePayload(input);
  if (input.GetDescriptor() != expected.GetDescriptor()) {
    payload = absl::InvalidArgumentError(
        absl::StrCat("the workflow takes a ", expected.GetTypeName(), ", not a ", input.GetTypeName()));
  }
  absl::Status restart = absl::AbortedError("the workflow restarts once it returns this status");
  if (MayCommand(run_, "Restart", payload.status()))
    restart.SetPayload(internal::kRestartMark, absl::Cord(absl::string_view(*payload)));
  return restart;
}

const google::protobuf::Message* internal::WorkflowDefinition::FindSignal(std::string_view name) const {
  const auto found = std::ranges::find(signals, name, &TypedMethod::name);
  return found == signals.end() ? nullptr : found->prototype;
}

}  // namespace waybill
