#include "rpc/workflow/workflow_run.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "rpc/common/exceptions.h"
#include "rpc/wire/status.h"
#include "rpc/wire/utf8.h"
#include "rpc/wire/workflows.h"

namespace waybill::internal {
namespace {

thread_local const WorkflowRun* active_run = nullptr;

bool IsCommand(const wire::JournalEntry* entry) {
  return entry->kind() >= wire::JournalEntry::CALL && entry->kind() != wire::JournalEntry::END;
}

}  // namespace

WorkflowRun::ActiveScope::ActiveScope(const WorkflowRun* run) : previous_(std::exchange(active_run, run)) {}

WorkflowRun::ActiveScope::~ActiveScope() { active_run = previous_; }

WorkflowRun::WorkflowRun(const WorkflowDefinition& definition, uint64_t id)
    : definition_(definition), sender_(id, log_), steps_(log_, sender_), flow_(*this) {}

bool WorkflowRun::AcceptsCommand() {
  if (active_run == this) return true;
  if (running_functions_ > 0) used_from_outside_ = true;
  return false;
}

// The code may keep every input that it has seen.
size_t WorkflowRun::weight() const {
  constexpr size_t kBytesOfRun = 4096;
  constexpr size_t kBytesOfStep = 1024;
  return kBytesOfRun + steps_.size() * kBytesOfStep + input_bytes_ + sender_.undo_bytes();
}

absl::Status WorkflowRun::Replay(JournalSpan entries) {
  while (!entries.empty() && !ended_) {
    const auto next = std::find_if_not(entries.begin() + 1, entries.end(), IsCommand);
    const bool is_last = next != entries.end() && (*next)->kind() == wire::JournalEntry::END;
    absl::Status replayed = ReplayTurn(*entries.front(), {entries.begin() + 1, next}, is_last);
    if (!replayed.ok()) return replayed;
    entries = {next, entries.end()};
  }
  return absl::OkStatus();
}

absl::Status WorkflowRun::ReplayTurn(const wire::JournalEntry& input, JournalSpan commands, bool is_last) {
  log_.BeginReplay(input, commands);
  wire::TurnOutcome unused;
  absl::Status advanced = Advance(input, unused);
  if (blocked_ || wire::IsMissingMethod(advanced)) return advanced;
  if (!advanced.ok()) log_.FailWithMisuse(absl::StrCat("in a replay, ", advanced.message()));
  log_.EndTurn(ended_ ? "has returned" : "has no step here");
  if (ended_ && !is_last) log_.FailWithMismatch("a run that goes on", "has returned");
  if (!ended_ && is_last)
    log_.FailWithMismatch("the run's end", absl::StrCat("waits for ", steps_.Describe()));
  new_status_.reset();
  return log_.failure();
}

absl::StatusOr<TurnEffects> WorkflowRun::TakeTurn(const wire::JournalEntry& input) {
  TurnEffects effects;
  log_.BeginTurn(input, effects);
  absl::Status advanced = Advance(input, effects.outcome);
  log_.EndTurn("");
  if (!log_.failure().ok()) return log_.failure();
  if (!advanced.ok()) return advanced;
  if (new_status_) effects.outcome.set_status(*std::exchange(new_status_, std::nullopt));
  effects.outcome.set_waiting_for(
      std::string(wire::TruncateUtf8(steps_.Describe(), wire::kMaxWaitingForBytes)));
  return effects;
}

absl::Status WorkflowRun::Advance(const wire::JournalEntry& input, wire::TurnOutcome& outcome) {
  const ActiveScope active(this);
  std::optional<RawResult> result;
  absl::Status status = CatchExceptions("the workflow", [&] {
    Apply(input);
    ResumeReady();
    if (log_.failure().ok() && !blocked_ && root_.operation->ended()) result = root_.take_result();
  });
  if (blocked_) return absl::UnavailableError("a step's function is using the coroutine");
  sender_.EndTurn();
  return result ? End(*std::move(result), outcome) : status;
}

void WorkflowRun::Apply(const wire::JournalEntry& input) {
  input_bytes_ += input.payload().size();
  const bool is_first = root_.operation == nullptr;
  if (is_first != (input.kind() == wire::JournalEntry::START))
    return log_.FailWithMisuse("a journal must have one start, as its first entry");
  switch (input.kind()) {
    case wire::JournalEntry::START:
      return Start(input);
    case wire::JournalEntry::SIGNAL:
      return steps_.OnSignal(input);
    case wire::JournalEntry::RESULT:
      return steps_.OnResult(input);
    case wire::JournalEntry::CANCEL:
      cancelled_ = true;
      return steps_.OnCancel(input);
    default:
      return log_.FailWithMisuse(absl::StrCat("this release takes no input like ", DescribeCommand(input)));
  }
}

void WorkflowRun::Start(const wire::JournalEntry& start) {
  const std::unique_ptr<google::protobuf::Message> input(definition_.start.prototype->New());
  if (!input->ParsePartialFromString(start.payload()))
    return log_.FailWithMisuse(absl::StrCat("the run's input is not a valid ", input->GetTypeName()));
  key_ = start.start().key();
  sender_.SetOrigin(start.start());
  root_ = definition_.create(flow_, *input);
  root_.operation->Start(*this, nullptr);
}

void WorkflowRun::ResumeReady() {
  while (log_.failure().ok()) {
    if (ready_.empty()) {
      if (root_.operation->ended() || !steps_.ApplyCancel()) return;
    } else if (running_functions_ > 0) {
      blocked_ = true;
      return;
    } else {
      CoroutineOperation* next = ready_.front();
      ready_.pop_front();
      next->Resume();
    }
  }
}

absl::Status WorkflowRun::End(RawResult result, wire::TurnOutcome& outcome) {
  ended_ = true;
  const absl::Status& error = result.status();
  if (wire::IsMissingMethod(error)) return error;
  if (result.ok()) {
    outcome.mutable_end()->set_reply(*std::move(result));
  } else if (const auto next_input = error.GetPayload(kRestartMark)) {
    outcome.mutable_restart()->set_input(std::string(*next_input));
    for (wire::JournalEntry& signal : steps_.TakeSignals()) {
      signal.set_data(kPassedOnSignal);
      *outcome.mutable_restart()->add_signals() = std::move(signal);
    }
  } else {
    sender_.SendUndos();
    *outcome.mutable_end()->mutable_error() = wire::Encode(error, wire::RAN);
  }
  return absl::OkStatus();
}

}  // namespace waybill::internal
