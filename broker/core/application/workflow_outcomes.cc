// What a WorkflowDispatcher does with the outcome of a turn or a step.

#include <algorithm>
#include <memory>
#include <utility>

#include "broker/core/application/turn_checks.h"
#include "broker/core/application/workflow_dispatcher.h"
#include "broker/core/workflows/step_set.h"
#include "broker/core/workflows/turn_writer.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

// How long a message whose turn found no room waits before it runs again.
constexpr Millis kTurnRoomPause = 2000;

bool IsStep(const Entry& entry) { return entry.run_work->kind == RunWork::Kind::kStep; }

// Whether the run has changed since the delivery, so that its outcome cannot count.
bool IsOutdated(const Entry& entry) {
  const RunWork& work = *entry.run_work;
  const WorkflowRun& run = *work.run;
  if (work.kind == RunWork::Kind::kStart) return run.is_open();
  if (run.id() != work.run_id) return true;
  if (IsStep(entry)) return !HasStep(run.record.open_steps(), entry.envelope().run().step());
  const uint64_t first_waiting = run.record.waiting().empty() ? 0 : run.record.waiting(0).position();
  return run.is_held() || run.report().entries() != work.entries || first_waiting != work.waiting_position;
}

// Whether a step's outcome can be a turn too.
bool Continues(const Entry& step, const wire::Outcome& outcome) {
  const WorkflowRun& run = *step.run_work->run;
  return outcome.turn().continued() && run.report().entries() == step.run_work->entries &&
         run.open_turns == 0 && !run.is_held() && run.record.waiting().empty();
}

bool IsFinalError(const wire::Outcome& outcome) {
  return outcome.verdict() == wire::Outcome::FAIL || outcome.verdict() == wire::Outcome::UNDECODABLE;
}

// An outcome that the broker has turned into a failure still has its turn.
bool RefusesSignal(const Entry& entry, const wire::Outcome& outcome) {
  return IsFinalError(outcome) && !outcome.has_turn() && !entry.run_work->signal.empty();
}

wire::JournalEntry ResultOfStep(const Entry& step, wire::JournalEntry& given) {
  const uint32_t number = step.envelope().run().step();
  wire::JournalEntry result = given.has_error() ? FailedResult(number, given.error()) : wire::JournalEntry();
  result.set_kind(wire::JournalEntry::RESULT);
  result.set_step(number);
  result.set_at_ms(given.at_ms());
  result.set_attempts(step.state.attempts() + 1);
  if (!given.has_error()) result.set_payload(std::move(*given.mutable_payload()));
  result.set_payload_type(given.payload_type());
  result.set_data(std::move(*given.mutable_data()));
  LimitResult(result);
  return result;
}

}  // namespace

RunNeeds WorkflowDispatcher::NeedsOf(const Entry& entry, const wire::Outcome& outcome) {
  const RunWork& work = *entry.run_work;
  const WorkflowRun& run = *work.run;
  const wire::TurnOutcome& turn = outcome.turn();
  if (IsOutdated(entry)) return {};
  if (RefusesSignal(entry, outcome)) return {.first_waiting = work.waiting_position != 0};
  if (outcome.verdict() != wire::Outcome::DONE || turn.needs_journal() ||
      (IsStep(entry) && !Continues(entry, outcome)))
    return {};
  RunNeeds needs = turn.has_end() ? NeedsOfEnd(run) : RunNeeds();
  needs.first_waiting = work.waiting_position != 0;
  if (turn.has_restart() && work.entries > 0) needs.steps.push_back(0);
  if (turn.has_restart()) needs.timers = ListSteps(run.record.timers());
  for (const wire::JournalEntry& command : turn.commands()) {
    if (command.kind() != wire::JournalEntry::CANCEL_STEP) continue;
    (HasStep(run.record.timers(), command.step()) ? needs.timers : needs.steps).push_back(command.step());
  }
  return needs;
}

bool WorkflowDispatcher::ReadsFirst(const Instance& instance, wire::Outcome& outcome,
                                    std::function<void(wire::Outcome&)> commit) {
  if (!outcome.has_turn() && outcome.verdict() == wire::Outcome::DONE) return false;
  const ConnectionId connection = instance.connection;
  const DeliveryBatch* batch = context_.instances.FindDelivery(connection, outcome.token());
  const std::shared_ptr<RunWork> work = batch == nullptr ? nullptr : (*batch)[0]->run_work;
  if (!work || work->reads) return false;
  const RunNeeds needs = NeedsOf(*(*batch)[0], outcome);
  if (needs.empty()) return false;
  context_.deps.effects.pending_bytes += outcome.ByteSizeLong();
  ReadForRun(runs_, work->run, work->run_id, needs,
             [this, connection, work, waiting = std::make_shared<wire::Outcome>(std::move(outcome)),
              commit = std::move(commit)](std::shared_ptr<RunReads> reads) {
               if (context_.instances.FindDelivery(connection, waiting->token()) == nullptr) return;
               work->reads = std::move(reads);
               commit(*waiting);
               work->reads = nullptr;
             });
  return true;
}

bool WorkflowDispatcher::OnOutcome(const Instance& instance, Entry& entry, wire::Outcome& outcome,
                                   OutcomeHandler& outcomes) {
  const std::shared_ptr<RunWork> work = entry.run_work;
  entry.state.clear_crashes();
  // An early signal that falls due leaves its place.
  if (IsOutdated(entry) || (work->waiting_position != 0 && work->reads &&
                            !work->reads->messages.contains(work->waiting_position))) {
    work->read_for = 0;
    queue_.GiveBack(entry);
  } else if (IsFinalError(outcome)) {
    return OnFinalError(entry, outcome);
  } else if (outcome.verdict() != wire::Outcome::DONE) {
    if (work->kind == RunWork::Kind::kStart || !(outcome.hold() || outcome.verdict() == wire::Outcome::SKIP))
      return false;
    if (!outcomes.LeaveToOthers(instance, {&entry})) Hold(entry, outcome.error(), /*awaits_instance=*/true);
  } else if (outcome.turn().needs_journal() && work->first_entry > 0) {
    auto& readers = *work->run->record.mutable_readers();
    const auto reader =
        std::ranges::find(readers, instance.connection, &storage::WorkflowRun::Reader::connection);
    if (reader != readers.end()) reader->clear_entries();
    queue_.GiveBack(entry);
  } else if (!outcome.has_turn() || outcome.turn().needs_journal() ||
             (IsStep(entry) && !outcome.turn().has_result())) {
    const absl::Status error = absl::InternalError("the instance has not answered the turn");
    outcomes.FailAttempt(instance, {&entry}, {wire::Encode(error, wire::MAY_HAVE_RUN)});
  } else {
    IsStep(entry) ? OnStepDone(instance, entry, outcome) : OnTurnDone(instance, entry, outcome);
  }
  return true;
}

void WorkflowDispatcher::OnTurnDone(const Instance& instance, Entry& entry, wire::Outcome& outcome) {
  const RunWork& work = *entry.run_work;
  if (!work.signal.empty()) {
    if (const absl::Status room = CheckRoomForSignal(work.run->report(), work.input, outcome.turn());
        !room.ok()) {
      const wire::Status refusal = wire::Encode(room, wire::DID_NOT_RUN);
      return work.waiting_position == 0 ? runs_.Fail(entry, refusal) : FailFirstWaiting(entry, refusal);
    }
  }
  const absl::Status valid = CheckTurn(work.run->record, work.input, outcome);
  if (valid.ok()) return CommitTurn(instance, entry, outcome);
  const wire::Status error = wire::Encode(valid, wire::RAN);
  work.kind == RunWork::Kind::kStart ? runs_.Fail(entry, error)
                                     : Hold(entry, error, /*awaits_instance=*/true);
}

// If the broker cannot take the commands, the result's own turn gives them again, and that holds the run.
void WorkflowDispatcher::OnStepDone(const Instance& instance, Entry& entry, wire::Outcome& outcome) {
  RunWork& work = *entry.run_work;
  wire::JournalEntry& given = *outcome.mutable_turn()->mutable_result();
  const bool had_error = given.has_error();
  work.input = ResultOfStep(entry, given);
  if (Continues(entry, outcome) && work.input.has_error() == had_error &&
      CheckTurn(work.run->record, work.input, outcome).ok())
    return CommitTurn(instance, entry, outcome);
  if (!HasRoom(entry, {}, work.input.ByteSizeLong(), entry.weight)) return;
  NoteReader(work.run->record, instance.connection, work.entries, /*committed_token=*/0);
  QueueResult(entry, wire::JournalEntry(std::move(work.input)));
}

void WorkflowDispatcher::CommitTurn(const Instance& instance, Entry& entry, wire::Outcome& outcome) {
  const std::shared_ptr<RunWork> work = entry.run_work;
  const wire::TurnOutcome& turn = outcome.turn();
  // On a nearly full disk, a run that ends leaves no journal.
  const bool is_last = turn.ending_case() != wire::TurnOutcome::ENDING_NOT_SET;
  const uint64_t added =
      is_last ? turn.end().ByteSizeLong() + turn.restart().ByteSizeLong()
              : JournalBytesOf(work->input, turn) + (work->kind == RunWork::Kind::kStart ? entry.weight : 0);
  if (!HasRoom(entry, outcome, added, entry.weight + (is_last ? work->run->report().bytes() : 0))) return;
  RunReads none;
  TurnWriter(runs_, work->run, work->reads ? *work->reads : none).Commit(entry, instance.connection, outcome);
}

bool WorkflowDispatcher::HasRoom(Entry& entry, const wire::Outcome& outcome, uint64_t added_bytes,
                                 uint64_t freed_bytes) {
  if (context_.HasRoomFor(outcome, added_bytes, freed_bytes)) return true;
  if (IsStep(entry)) runs_.MarkStepsAsMaybeRun();
  queue_.Defer(entry, kTurnRoomPause, "room for what its workflow stores, sends or publishes");
  return false;
}

bool WorkflowDispatcher::OnFinalError(Entry& entry, wire::Outcome& outcome) {
  const RunWork& work = *entry.run_work;
  if (work.kind == RunWork::Kind::kStart) return false;
  if (RefusesSignal(entry, outcome)) {
    if (work.waiting_position == 0) return false;
    FailFirstWaiting(entry, outcome.error());
  } else if (IsStep(entry) && outcome.turn().has_result()) {
    QueueResult(entry, ResultOfStep(entry, *outcome.mutable_turn()->mutable_result()));
  } else if (IsStep(entry) && !outcome.has_turn()) {
    wire::JournalEntry failed = FailedResult(0, outcome.error());
    QueueResult(entry, ResultOfStep(entry, failed));
  } else {
    Hold(entry, outcome.error(), /*awaits_instance=*/true);
  }
  return true;
}

void WorkflowDispatcher::FailFirstWaiting(Entry& entry, const wire::Status& error) {
  const RunWork& work = *entry.run_work;
  if (Entry* signal = queue_.TakeSuspended(work.reads->messages.at(work.waiting_position)))
    runs_.Fail(*signal, error);
  work.run->record.mutable_waiting()->DeleteSubrange(0, 1);
  runs_.deps.runs.Save(*work.run);
  queue_.GiveBack(entry);
}

void WorkflowDispatcher::QueueResult(Entry& step, const wire::JournalEntry& result) {
  runs_.SendInput(*step.run_work->run, result);
  runs_.EndCall(step, "", result.has_error() ? &result.error() : nullptr, /*may_be_dead_letter=*/false);
}

bool WorkflowDispatcher::OnFailedAttempt(Entry& entry, bool is_last, DeadLetterReason reason) {
  const RunWork& work = *entry.run_work;
  const bool is_own_signal = work.kind == RunWork::Kind::kSignal && work.waiting_position == 0;
  if (work.kind == RunWork::Kind::kStart || (is_own_signal && reason == admin::MessageReport::SKIPPED))
    return false;
  const wire::Status error = entry.state.last_error();
  const bool is_stopped =
      IsStoppedStep(entry) && (error.progress() == wire::RAN || !runs_.MayHaveSucceeded(entry));
  if (!is_last && !is_stopped) return false;
  if (IsOutdated(entry)) {
    queue_.GiveBack(entry);
  } else if (IsStep(entry)) {
    wire::JournalEntry result = FailedResult(entry.envelope().run().step(), error);
    result.set_attempts(entry.state.attempts());
    entry.state.set_attempts(result.attempts() - 1);
    QueueResult(entry, result);
  } else {
    // Each new instance would try it again, and it may be what kills them.
    Hold(entry, error, /*awaits_instance=*/false);
  }
  return true;
}

// The RunGate then suspends the message.
void WorkflowDispatcher::Hold(Entry& entry, const wire::Status& why, bool awaits_instance) {
  control_.Hold(*entry.run_work->run, why, awaits_instance);
  entry.declined_by.reset();
  entry.state.clear_attempts();
  queue_.GiveBack(entry);
}

}  // namespace waybill::core
