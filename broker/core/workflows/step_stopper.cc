#include "broker/core/workflows/step_stopper.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "broker/core/workflows/step_set.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// No handler has it. A node of release 0.1 that gets a cancel all the same makes a dead letter of it.
constexpr const char* kCancelCallMethod = "waybill.Calls/Cancel";

// A RUN that owes a result is removed only while it waits after an error. Otherwise its function may have
// succeeded in an attempt that was interrupted, so it gets one more.
void RemoveStepMessage(const RunContext& context, const WorkflowRun& run, records::FoundMessage& found) {
  // One that follows its partition to another node is dropped there.
  if (found.queue() != context.queue.name()) return;
  if (!IsWaiting(found) || found.message.state.suspension() != storage::StoredMessage::NOT_SUSPENDED) return;
  const wire::RunMessage mark = found.message.envelope().run();
  const uint64_t position = found.message.position();
  const bool owes_result = mark.kind() == wire::RunMessage::STEP && mark.run() == run.id() &&
                           HasStep(run.record.open_steps(), mark.step());
  const bool waits_after_error = found.kind() == records::Kind::kRetrying &&
                                 context.queue.entries().Find(position) == nullptr &&
                                 found.message.state.last_error().progress() == wire::RAN;
  if ((owes_result && !waits_after_error) ||
      context.queue.RemoveForRun(found, admin::MessageReport::CANCELLED) != Queue::Removal::kRemoved)
    return context.host.InterruptHandler(position);
  if (owes_result) context.SendInput(run, StoppedResult(mark.step(), wire::RAN));
}

}  // namespace

void CloseStep(storage::WorkflowRun& record, uint32_t step) {
  for (StepSet* steps : {record.mutable_open_steps(), record.mutable_timers(), record.mutable_stopping()})
    RemoveStep(*steps, step);
}

void StepStopper::Stop(uint32_t step, bool keep_open) {
  storage::WorkflowRun& record = run_->record;
  if (!HasStep(record.open_steps(), step)) return;
  const bool is_timer = HasStep(record.timers(), step);
  const bool was_stopped = HasStep(record.stopping(), step);
  keep_open ? AddStep(*record.mutable_stopping(), step) : CloseStep(record, step);
  if (was_stopped) return;
  const auto command = reads_.commands.find(step);
  if (is_timer) {
    if (keep_open) context_.SendInput(*run_, StoppedResult(step, wire::DID_NOT_RUN));
    auto timer = reads_.timers.extract(step);
    timer ? delayed_timers_.push_back(std::move(timer.mapped()))
          : messages_.push_back(context_.IdOf(run_->id(), step));
  } else if (command != reads_.commands.end()) {
    command->second.kind() == wire::JournalEntry::CALL ? CancelCall(step, command->second)
                                                       : messages_.push_back(command->second.message());
  }
}

void StepStopper::CancelCall(uint32_t step, const wire::JournalEntry& call) {
  const RunContext::Deps& deps = context_.deps;
  wire::Message cancel = std::move(reads_.cancels[step]);
  *cancel.mutable_id() = deps.pending_sends.NextId();
  cancel.set_source(context_.queue.name());
  cancel.set_routed(call.address().empty());
  cancel.set_destination(call.address().empty() ? absl::StrCat(context_.queue.name(), "@", deps.settings.node)
                                                : call.address());
  cancel.set_method(kCancelCallMethod);
  cancel.set_accepted_at_ms(deps.now.wall);
  *cancel.mutable_parent() = run_->report().start();
  cancel.set_correlation(run_->report().correlation_id());
  *cancel.mutable_undo()->mutable_request() = call.message();
  cancel.mutable_undo()->set_requested_at_ms(run_->report().started_at_ms());
  cancel.mutable_undo()->set_cancel_only(true);
  cancel.mutable_undo()->set_request_key(call.key());
  deps.pending_sends.Add(std::move(cancel));
}

void StepStopper::RemoveMessages() {
  for (records::FoundMessage& timer : std::exchange(delayed_timers_, {})) {
    if (timer.queue() != context_.queue.name()) continue;
    if (context_.queue.RemoveForRun(timer, admin::MessageReport::CANCELLED) != Queue::Removal::kRemoved)
      messages_.push_back(timer.message.envelope().id());
  }
  if (messages_.empty()) return;
  context_.deps.locator.Locate(messages_, [&context = context_, alive = context_.owner.lifetime(),
                                           run = run_](MessageLocator::Found& copies) {
    for (records::FoundMessage& found : copies) {
      if (!alive.expired() && found.message.envelope().has_run()) RemoveStepMessage(context, *run, found);
    }
  });
  messages_.clear();
}

}  // namespace waybill::core
