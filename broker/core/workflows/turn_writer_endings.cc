// How a TurnWriter ends a run, or restarts it.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/workflows/step_set.h"
#include "broker/core/workflows/turn_writer.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/status.h"

namespace waybill::core {

void TurnWriter::End(wire::TurnOutcome::End& end, Entry* start) {
  wire::JournalEntry last;
  wire::RunReport::State state = wire::RunReport::COMPLETED;
  if (end.has_error()) {
    const absl::Status error = wire::Decode(end.error());
    *last.mutable_error() = wire::Encode(error, wire::RAN);
    state = run_->record.has_cancel() && absl::IsCancelled(error) ? wire::RunReport::CANCELLED
                                                                  : wire::RunReport::FAILED;
  } else {
    last.set_payload(std::move(*end.mutable_reply()));
  }
  Close(last, state, start);
}

void TurnWriter::Terminate(const wire::JournalEntry& cancel) {
  for (const uint32_t step : ListSteps(run_->record.open_steps())) stopper_.Stop(step, /*keep_open=*/false);
  if (run_->is_held()) {
    context_.deps.effects.Erase(records::WithKind(records::Kind::kHeldRun, run_->store_key));
    context_.queue.CountRuns(0, -1);
  }
  wire::JournalEntry last = cancel;
  Close(last, wire::RunReport::TERMINATED, nullptr);
  stopper_.RemoveMessages();
  context_.deps.runs.Save(*run_);
}

void TurnWriter::CloseJournal(wire::JournalEntry& end, wire::RunReport::State state) {
  for (const uint32_t timer : ListSteps(run_->record.timers())) stopper_.Stop(timer, /*keep_open=*/false);
  end.set_kind(wire::JournalEntry::END);
  end.set_at_ms(context_.deps.now.wall);
  Append(end);
  wire::RunReport& report = run_->report();
  report.set_state(state);
  report.clear_waiting_for();
  end.has_error() ? void(*report.mutable_error() = end.error()) : report.clear_error();
  context_.deps.ended_runs.Keep(context_.queue.name(), *run_);
}

void TurnWriter::Close(wire::JournalEntry& end, wire::RunReport::State state, Entry* start) {
  CloseJournal(end, state);
  bool is_first = start == nullptr;
  if (start != nullptr) EndCall(*start, end, /*is_first=*/true);
  for (const SuspendedRef& caller : run_->record.callers()) {
    if (Entry* call = TakeCaller(caller)) EndCall(*call, end, is_first);
    is_first = false;
  }
  // The RunGate drops these, and makes dead letters of the signals.
  for (const SuspendedRef& input : run_->record.waiting()) {
    if (const auto found = reads_.messages.find(input.position()); found != reads_.messages.end())
      context_.queue.Unsuspend(found->second);
  }
  if (!run_->record.next_starts().empty()) context_.SendWake(*run_);
  storage::WorkflowRun left;
  left.mutable_next_starts()->Swap(run_->record.mutable_next_starts());
  run_->record = std::move(left);
  run_->start.reset();
  context_.queue.CountRuns(-1, 0);
  wire::RunCounts& counts = context_.counts;
  if (state == wire::RunReport::COMPLETED) {
    counts.set_completed(counts.completed() + 1);
  } else if (state == wire::RunReport::FAILED) {
    counts.set_failed(counts.failed() + 1);
  } else {
    counts.set_cancelled(counts.cancelled() + 1);
  }
}

Entry* TurnWriter::TakeCaller(const SuspendedRef& caller) {
  if (const auto found = reads_.messages.find(caller.position()); found != reads_.messages.end())
    return context_.queue.TakeSuspended(found->second);
  const bool is_cached = run_->start && run_->start->message.position() == caller.position();
  return is_cached ? context_.queue.TakeSuspended(*run_->start) : nullptr;
}

// A failed run leaves at most one dead letter, and a cancelled one leaves none.
void TurnWriter::EndCall(Entry& call, const wire::JournalEntry& end, bool is_first) {
  if (!call.envelope().idempotency_key().empty())
    context_.deps.ended_runs.KeepResult(*run_, call.envelope(), end);
  context_.EndCall(call, end.payload(), end.has_error() ? &end.error() : nullptr,
                   is_first && run_->report().state() == wire::RunReport::FAILED && !call.lost);
}

// The new START and the signals go ahead of every other input, as suspended messages.
void TurnWriter::Restart(wire::TurnOutcome::Restart& restart) {
  storage::WorkflowRun& record = run_->record;
  wire::JournalEntry end;
  end.set_payload(restart.input());
  CloseJournal(end, wire::RunReport::RESTARTED);

  wire::RunReport& report = run_->report();
  report.set_run(context_.deps.runs.NextRunId());
  report.set_state(wire::RunReport::RUNNING);
  report.set_restarts(report.restarts() + 1);
  report.clear_entries();
  report.clear_bytes();
  record.clear_open_steps();
  record.clear_stopping();
  record.clear_readers();

  std::vector<wire::JournalEntry> inputs = {std::move(reads_.commands[0])};
  inputs[0].set_kind(wire::JournalEntry::START);
  inputs[0].set_method(run_->workflow);
  inputs[0].set_payload(std::move(*restart.mutable_input()));
  for (wire::JournalEntry& signal : *restart.mutable_signals()) inputs.push_back(std::move(signal));
  if (record.has_cancel()) inputs.push_back(record.cancel());
  record.clear_cancel();
  auto& waiting = *record.mutable_waiting();
  const int earlier = waiting.size();
  for (const wire::JournalEntry& input : inputs) *waiting.Add() = context_.SuspendInput(*run_, input);
  std::rotate(waiting.pointer_begin(), waiting.pointer_begin() + earlier, waiting.pointer_end());
  context_.SendWake(*run_);
}

}  // namespace waybill::core
