#include "broker/core/workflows/turn_writer.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "broker/core/common/run_methods.h"
#include "broker/core/common/schedule_runs.h"
#include "broker/core/workflows/step_set.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/utf8.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

constexpr int kMaxJournalReaders = 8;
constexpr size_t kMaxCachedStartWeight = 2048;

wire::Message InheritedFrom(const wire::Message& start) {
  wire::Message inherited;
  inherited.set_priority(start.priority());
  inherited.set_tenant(start.tenant());
  inherited.set_tenant_weight(start.tenant_weight());
  for (const wire::Header& header : start.headers()) {
    if (header.name() == "traceparent" || header.name() == "tracestate") *inherited.add_headers() = header;
  }
  return inherited;
}

// An operator's retry sends a start anew. So does the end of the run that a schedule's firing has waited for.
Millis SentAt(const Entry& start) {
  const wire::Message& call = start.envelope();
  if (start.state.redriven()) return start.state.waiting_since_ms();
  return IsScheduleRun(call) ? std::max(call.accepted_at_ms(), call.due_at_ms()) : call.accepted_at_ms();
}

}  // namespace

void NoteReader(storage::WorkflowRun& record, ConnectionId connection, uint32_t entries,
                uint64_t committed_token) {
  auto& readers = *record.mutable_readers();
  auto index = static_cast<int>(
      std::ranges::find(readers, connection, &storage::WorkflowRun::Reader::connection) - readers.begin());
  if (index == readers.size()) {
    if (index == kMaxJournalReaders) readers.DeleteSubrange(--index, 1);
    readers.Add()->set_connection(connection);
  }
  readers[index].set_entries(std::max(readers[index].entries(), entries));
  if (committed_token == 0) return;
  readers[index].set_committed_token(committed_token);
  for (; index > 0; --index) readers.SwapElements(index, index - 1);
}

void TurnWriter::Commit(Entry& entry, ConnectionId connection, wire::Outcome& outcome) {
  const std::shared_ptr<RunWork> work = entry.run_work;
  wire::TurnOutcome& turn = *outcome.mutable_turn();
  const bool is_start = work->kind == RunWork::Kind::kStart;
  if (is_start) Open(entry, work->run_id);
  if (turn.has_restart() && work->entries == 0) reads_.commands[0] = work->input;
  AppendInput(work->input);
  AppendCommands(outcome);
  if (turn.has_status())
    run_->report().set_status(std::string(wire::TruncateUtf8(turn.status(), wire::kMaxRunStatusBytes)));
  run_->report().set_waiting_for(
      std::string(wire::TruncateUtf8(turn.waiting_for(), wire::kMaxWaitingForBytes)));
  NoteReader(run_->record, connection, run_->report().entries(), outcome.token());

  if (work->waiting_position != 0) {
    EndFirstWaiting();
    entry.state.clear_attempts();
    entry.state.clear_last_error();
    entry.declined_by.reset();
    context_.queue.GiveBack(entry);
  } else if (!is_start) {
    context_.EndCall(entry, "", nullptr, /*may_be_dead_letter=*/false);
  } else if (!turn.has_end()) {
    SuspendStart(entry);
  }

  if (turn.has_end()) {
    End(*turn.mutable_end(), is_start ? &entry : nullptr);
  } else if (turn.has_restart()) {
    Restart(*turn.mutable_restart());
  } else if (is_start && !run_->record.waiting().empty()) {
    context_.SendWake(*run_);
  }
  stopper_.RemoveMessages();
  context_.deps.runs.Save(*run_);
}

void TurnWriter::Open(const Entry& start, uint64_t run_id) {
  const wire::Message& call = start.envelope();
  wire::RunReport& report = run_->report();
  report.set_run(run_id);
  report.set_state(wire::RunReport::RUNNING);
  *report.mutable_start() = call.id();
  report.set_caller(absl::StrCat(call.source(), "@", call.id().node()));
  report.set_correlation_id(call.correlation().empty() ? wire::IdText(call.id()) : call.correlation());
  report.set_started_at_ms(start.run_work->input.at_ms());
  run_->record.set_start_sent_at_ms(std::min<Millis>(SentAt(start), report.started_at_ms()));
  run_->record.set_input_digest(Digest({start.run_work->input.payload()}));
  *run_->record.mutable_inherited() = InheritedFrom(call);
  context_.counts.set_started(context_.counts.started() + 1);
  context_.queue.CountRuns(+1, 0);
}

void TurnWriter::Append(const wire::JournalEntry& entry) {
  wire::RunReport& report = run_->report();
  std::string encoded = entry.SerializeAsString();
  report.set_bytes(report.bytes() + encoded.size());
  context_.deps.effects.Put(records::JournalKey(run_->id(), report.entries()), std::move(encoded));
  report.set_entries(report.entries() + 1);
  report.set_updated_at_ms(context_.deps.now.wall);
}

void TurnWriter::AppendInput(const wire::JournalEntry& input) {
  Append(input);
  if (input.kind() == wire::JournalEntry::RESULT) CloseStep(run_->record, input.step());
  if (input.kind() != wire::JournalEntry::CANCEL) return;
  *run_->record.mutable_cancel() = input;
  run_->record.clear_cancel_waits();
  run_->report().set_cancel_requested(true);
}

// Steps are stopped after the sends are made, so that a call goes ahead of its cancel.
void TurnWriter::AppendCommands(wire::Outcome& outcome) {
  using Command = wire::JournalEntry;
  auto& commands = *outcome.mutable_turn()->mutable_commands();
  int sends = 0;
  for (Command& command : commands) {
    const Command::Kind kind = command.kind();
    const uint32_t number = run_->report().entries();
    command.clear_at_ms();
    if (kind == Command::CALL || kind == Command::SEND || kind == Command::PUBLISH)
      PrepareSend(command, *outcome.mutable_sends(sends++));
    if (kind == Command::TIMER || kind == Command::RUN) SendStep(command);
    if (kind == Command::CALL || kind == Command::TIMER || kind == Command::RUN)
      AddStep(*run_->record.mutable_open_steps(), number);
    if (kind == Command::TIMER) AddStep(*run_->record.mutable_timers(), number);
    if (reads_.cancels.contains(number)) reads_.commands[number] = command;
    Append(command);
  }
  if (sends > 0) context_.host.CommitSends(outcome, run_->key);
  for (const Command& command : commands) {
    if (command.kind() == Command::CANCEL_STEP) stopper_.Stop(command.step(), command.keep_open());
  }
}

void TurnWriter::PrepareSend(wire::JournalEntry& command, wire::Message& send) const {
  const wire::RunReport& report = run_->report();
  *send.mutable_id() = *command.mutable_message() = context_.IdOf(run_->id(), report.entries());
  if (!send.has_parent()) *send.mutable_parent() = report.start();
  if (send.correlation().empty()) send.set_correlation(report.correlation_id());
  if (command.kind() != wire::JournalEntry::CALL) return;
  command.set_address(send.destination());
  if (!send.key().empty()) command.set_key(send.key());
  send.set_interest(wire::ONE_WAY);
  send.set_undoable(true);
  const wire::Message& inherited = run_->record.inherited();
  wire::Continuation& continuation = *send.mutable_continuation();
  continuation.set_method(RunMethod(run_->workflow));
  continuation.set_priority(inherited.priority());
  continuation.set_tenant(inherited.tenant());
  continuation.set_tenant_weight(inherited.tenant_weight());
}

// A timer is its own result, delayed. Its id follows from its number, so it can be removed without its entry.
void TurnWriter::SendStep(wire::JournalEntry& command) const {
  const uint32_t step = run_->report().entries();
  wire::Message message;
  if (command.kind() == wire::JournalEntry::TIMER) {
    wire::JournalEntry result;
    result.set_kind(wire::JournalEntry::RESULT);
    result.set_step(step);
    message = context_.ComposeInput(*run_, result);
    *message.mutable_id() = context_.IdOf(run_->id(), step);
    message.set_source(context_.queue.name());
    // A tenant's FIFO is in memory for as long as it has a message.
    message.clear_tenant();
    message.clear_tenant_weight();
    message.set_due_at_ms(std::clamp<Millis>(command.due_at_ms(), 0, 2 * wire::kMaxSpanMs));
  } else {
    message = context_.Compose(*run_, wire::RunMessage::STEP);
    message.mutable_run()->set_run(run_->id());
    message.mutable_run()->set_step(step);
    if (command.has_retry()) *message.mutable_run()->mutable_retry() = command.retry();
  }
  *command.mutable_message() = message.id();
  context_.deps.pending_sends.Add(std::move(message));
}

void TurnWriter::SuspendStart(Entry& start) {
  records::FoundMessage suspended =
      context_.Suspend(start, storage::StoredMessage::STARTED_RUN, *run_->record.add_callers());
  if (suspended.message.content.weight() <= kMaxCachedStartWeight) run_->start = std::move(suspended);
}

void TurnWriter::EndFirstWaiting() {
  auto& waiting = *run_->record.mutable_waiting();
  if (Entry* input = context_.queue.TakeSuspended(reads_.messages.at(waiting[0].position())))
    context_.EndCall(*input, "", nullptr, /*may_be_dead_letter=*/false);
  waiting.erase(waiting.begin());
}

}  // namespace waybill::core
