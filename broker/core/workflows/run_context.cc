#include "broker/core/workflows/run_context.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "broker/core/common/origin_fields.h"
#include "broker/core/common/run_methods.h"
#include "broker/core/common/schedule_runs.h"
#include "rpc/wire/status.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {

wire::Message RunContext::Compose(const WorkflowRun& run, wire::RunMessage::Kind kind) const {
  wire::Message message = run.record.inherited();
  *message.mutable_id() = deps.pending_sends.NextId();
  message.set_source(wire::kBrokerName);
  message.set_destination(absl::StrCat(queue.name(), "@", deps.settings.node));
  message.set_routed(true);
  message.set_accepted_at_ms(deps.now.wall);
  message.set_method(RunMethod(run.workflow));
  if (run.report().has_start()) *message.mutable_parent() = run.report().start();
  message.set_correlation(run.report().correlation_id());
  message.mutable_run()->set_kind(kind);
  kind == wire::RunMessage::STEP ? message.mutable_run()->set_key(run.key) : message.set_key(run.key);
  return message;
}

wire::Message RunContext::ComposeInput(const WorkflowRun& run, const wire::JournalEntry& input) const {
  const bool is_cancel = input.kind() == wire::JournalEntry::CANCEL;
  wire::Message message = Compose(run, is_cancel ? wire::RunMessage::CANCEL : wire::RunMessage::INPUT);
  if (input.kind() == wire::JournalEntry::RESULT) {
    message.mutable_run()->set_run(run.id());
    message.mutable_run()->set_step(input.step());
  }
  message.set_payload(input.SerializeAsString());
  return message;
}

void RunContext::SendInput(const WorkflowRun& run, const wire::JournalEntry& input) const {
  deps.pending_sends.Add(ComposeInput(run, input));
}

SuspendedRef RunContext::SuspendInput(const WorkflowRun& run, const wire::JournalEntry& input) const {
  const records::FoundMessage found =
      queue.Suspend({records::EncodedMessage(ComposeInput(run, input))},
                    storage::StoredMessage::WAITING_INPUT, records::kSuspendedTime);
  SuspendedRef suspended;
  suspended.set_position(found.message.position());
  return suspended;
}

void RunContext::SendWake(const WorkflowRun& run) const {
  deps.pending_sends.Add(Compose(run, wire::RunMessage::WAKE));
}

wire::Id RunContext::IdOf(uint64_t run, uint32_t entry) const {
  wire::Id id;
  id.set_node(deps.settings.node);
  id.set_stream(run);
  id.set_number(entry);
  return id;
}

std::string RunContext::LocationOf(const SuspendedRef& suspended) const {
  const Millis until = suspended.until_at_ms() != 0 ? suspended.until_at_ms() : records::kSuspendedTime;
  return records::DelayedKey(queue.name(), until, suspended.position());
}

records::FoundMessage RunContext::Suspend(Entry& entry, Suspension why, SuspendedRef& added,
                                          Millis until) const {
  if (why != storage::StoredMessage::WAITING_INPUT) *added.mutable_id() = entry.envelope().id();
  if (until != records::kSuspendedTime) added.set_until_at_ms(until);
  records::FoundMessage found = queue.Suspend(queue.Withdraw(entry), why, until);
  added.set_position(found.message.position());
  return found;
}

void RunContext::Fail(Entry& entry, const wire::Status& error) const {
  EndCall(entry, "", &error, /*may_be_dead_letter=*/true);
}

void RunContext::EndCall(Entry& call, const std::string& reply, const wire::Status* error,
                         bool may_be_dead_letter) const {
  call.state.set_attempts(call.state.attempts() + 1);
  if (error == nullptr) {
    call.state.clear_last_error();
    return queue.End(call, admin::MessageReport::HANDLED, ExpectsResponse(call.envelope()) ? reply : "");
  }
  *call.state.mutable_last_error() = *error;
  if (may_be_dead_letter && (!ExpectsResponse(call.envelope()) || IsScheduleRun(call.envelope())))
    return queue.DeadLetter(call, admin::MessageReport::FAILED_FINALLY);
  if (may_be_dead_letter && deps.completions.WouldBeUnseen(call.envelope()))
    return queue.DeadLetter(call, admin::MessageReport::UNSEEN);
  queue.End(call, admin::MessageReport::FAILED);
}

void RunContext::MarkStepsAsMaybeRun() {
  if (queue.counters().record().open_runs() > 0) maybe_run_until = deps.pending_sends.NextId().number();
}

// An id of another stream is from before the broker started.
bool RunContext::MayHaveSucceeded(const Entry& step) const {
  const wire::Id& id = step.envelope().id();
  return id.stream() != deps.pending_sends.stream() || id.number() < maybe_run_until ||
         (step.state.has_last_error() && step.state.last_error().progress() == wire::MAY_HAVE_RUN);
}

wire::JournalEntry StoppedResult(uint32_t step, wire::Progress progress) {
  return FailedResult(step, wire::Encode(absl::CancelledError("the step was cancelled"), progress));
}

wire::JournalEntry CancelEntry(const std::string& reason, const std::string& account) {
  wire::JournalEntry cancel;
  cancel.set_kind(wire::JournalEntry::CANCEL);
  *cancel.mutable_error() = wire::Encode(absl::CancelledError(reason), wire::RAN);
  cancel.set_account(account);
  return cancel;
}

wire::JournalEntry FailedResult(uint32_t step, const wire::Status& error) {
  wire::JournalEntry result;
  result.set_kind(wire::JournalEntry::RESULT);
  result.set_step(step);
  *result.mutable_error() = wire::Encode(wire::Decode(error), error.progress());
  return result;
}

void LimitResult(wire::JournalEntry& result) {
  if (result.payload().size() <= wire::kMaxJournalPayloadBytes) return;
  *result.mutable_error() =
      wire::Encode(absl::ResourceExhaustedError(
                       absl::StrCat("the step has succeeded, but its result has ", result.payload().size(),
                                    " bytes, over a journal's limit of ", wire::kMaxJournalPayloadBytes)),
                   wire::RAN);
  result.clear_payload();
}

}  // namespace waybill::core
