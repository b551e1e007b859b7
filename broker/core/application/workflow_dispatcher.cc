#include "broker/core/application/workflow_dispatcher.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/application/effective_settings.h"
#include "broker/core/workflows/run_inputs.h"
#include "broker/core/workflows/step_set.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// The Turn has the input. A message with a smaller payload is not worth encoding again without it.
constexpr size_t kMaxRepeatedPayloadBytes = 4096;

bool HasOneOpenStep(const WorkflowRun& run) {
  const StepSet& open = run.record.open_steps();
  return open.size() == 2 && open[0] == open[1];
}

}  // namespace

WorkflowDispatcher::WorkflowDispatcher(DispatchContext& context, DirectDispatcher& direct, Task& owner,
                                       storage::Application& record)
    : context_(context),
      direct_(direct),
      queue_(context.queue),
      record_(record),
      runs_{context.deps.workflows, context.queue, owner, *this} {
  context_.workflows = this;
}

std::string WorkflowDispatcher::WorkflowOf(const std::string& method) const {
  const auto found = record_.workflows().find(method);
  return found == record_.workflows().end() ? "" : found->second;
}

// A method that no connected instance has stays as it was, so that its calls are still for their runs when an
// instance with it returns.
bool WorkflowDispatcher::UpdateMethods() {
  std::map<std::string, std::string> offered;
  for (const auto& [connection, instance] : context_.instances.all()) {
    if (!instance.active) continue;
    for (const auto& [name, handler] : instance.methods) {
      if (std::string& workflow = offered[name]; workflow.empty())
        workflow = handler.workflow() ? name : handler.signal_of();
    }
  }
  bool changed = false;
  for (const auto& [method, workflow] : offered) {
    if (workflow == WorkflowOf(method)) continue;
    workflow.empty() ? void(record_.mutable_workflows()->erase(method))
                     : void((*record_.mutable_workflows())[method] = workflow);
    changed = true;
  }
  return changed;
}

void WorkflowDispatcher::Describe(admin::ApplicationStatus& status) const {
  const storage::Queue& counted = queue_.counters().record();
  if (record_.workflows().empty() && counted.open_runs() == 0) return;
  wire::RunCounts& counts = *status.mutable_runs() = runs_.counts;
  counts.set_open(counted.open_runs());
  counts.set_held(counted.held_runs());
}

// If the call is in its first turn, the cancel waits behind it in their key.
bool WorkflowDispatcher::CancelRunOf(const records::FoundMessage& call, const std::string& reason) {
  const wire::Message& envelope = call.message.envelope();
  const bool is_start = !envelope.key().empty() && !envelope.method().empty() &&
                        WorkflowOf(envelope.method()) == envelope.method();
  if (!is_start && !WaitsForRunEnd(call)) return false;
  control_.CancelCall(envelope, reason);
  return true;
}

void WorkflowDispatcher::InterruptHandler(uint64_t position) {
  const Entry* entry = queue_.entries().Find(position);
  if (entry == nullptr || entry->phase != Entry::Phase::kTaken) return;
  for (const auto& [connection, instance] : context_.instances.all()) {
    for (const auto& [token, batch] : instance.held) {
      if (batch.size() == 1 && batch[0] == entry)
        return context_.deps.effects.after_commit.To(connection).add_interruptions(token);
    }
  }
}

bool WorkflowDispatcher::Admit(Entry& entry) {
  const std::string& method = entry.envelope().method();
  return gate_.Admit(
      entry, IsForRun(entry.envelope()) ? method.substr(kRunMethodPrefix.size()) : WorkflowOf(method));
}

// Steps that run side by side are better spread over the instances.
ConnectionId WorkflowDispatcher::PreferredInstance(const Entry& entry) {
  const WorkflowRun& run = *entry.run_work->run;
  const bool is_parallel = entry.run_work->kind == RunWork::Kind::kStep && !HasOneOpenStep(run);
  return is_parallel || run.record.readers().empty() ? 0 : run.record.readers(0).connection();
}

bool WorkflowDispatcher::OnNoInstanceFor(Entry& entry) {
  const RunWork& work = *entry.run_work;
  if (entry.declined_by || (!IsForRun(entry.envelope()) && work.waiting_position == 0)) return false;
  const absl::Status why = absl::UnavailableError(
      absl::StrCat("no connected instance of application \"", queue_.name(), "\" has the ",
                   work.signal.empty() ? "workflow " : "signal ", work.method()));
  queue_.Take(entry);
  Hold(entry, wire::Encode(why, wire::DID_NOT_RUN), /*awaits_instance=*/true);
  return true;
}

uint64_t WorkflowDispatcher::AddTurn(Entry& entry, OutgoingDelivery& delivery) {
  RunWork& work = *entry.run_work;
  WorkflowRun& run = *work.run;
  const auto& readers = run.record.readers();
  const auto reader =
      std::ranges::find(readers, delivery.connection, &storage::WorkflowRun::Reader::connection);
  work.run_id = run.is_open() ? run.id() : runs_.deps.runs.NextRunId();
  work.entries = run.report().entries();
  work.first_entry = reader == readers.end() ? 0 : reader->entries();

  wire::Turn& turn = *delivery.fields.mutable_turn();
  turn.set_method(run.workflow);
  turn.set_run(work.run_id);
  turn.set_now_ms(context_.deps.now.wall);
  turn.set_first_entry(work.first_entry);
  if (reader != readers.end()) turn.set_committed_token(reader->committed_token());
  if (work.kind == RunWork::Kind::kStep) {
    turn.set_step(entry.envelope().run().step());
    turn.set_stopped(IsStoppedStep(entry));
    turn.set_may_continue(HasOneOpenStep(run) && run.open_turns == 0);
  } else {
    if (work.waiting_position == 0) work.input = InputOf(entry.content, run.workflow, context_.deps.now.wall);
    *turn.mutable_input() = work.input;
    ++run.open_turns;
  }
  delivery.fields.set_time_limit_ms(TimeLimitFor(context_.settings, run.workflow));
  delivery.may_join_run = false;
  delivery.journal = {work.run_id, work.first_entry, work.entries};
  if (work.waiting_position != 0) delivery.messages[0] = *work.waiting_message;
  if (records::EncodedMessage& message = delivery.messages[0];
      message.payload().size() > kMaxRepeatedPayloadBytes)
    message = records::EncodedMessage(wire::Message(message.envelope()), {});
  return std::max(entry.needed_commit, run.needed_commit);
}

void WorkflowDispatcher::OnReleased(const Entry& entry) {
  if (entry.run_work->kind != RunWork::Kind::kStep) --entry.run_work->run->open_turns;
}

}  // namespace waybill::core
