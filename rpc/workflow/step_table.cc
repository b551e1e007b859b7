#include "rpc/workflow/step_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "rpc/common/clock.h"
#include "rpc/wire/status.h"
#include "rpc/workflow/workflow_run.h"

namespace waybill::internal {

using wire::JournalEntry;

void StepOperation::OnStart() {
  if (!request_.invalid.ok()) return Finish(wire::With(request_.invalid, wire::DID_NOT_RUN));
  run().steps().Open(*this);
}

void StepOperation::OnDrop() { run().steps().Drop(*this); }

void StepOperation::Finish(RawResult result) {
  result_ = std::move(result);
  End();
}

const RawResult& ResultOfStep(const Operation& step) {
  return static_cast<const StepOperation&>(step).result();
}

int64_t StepTable::DueIn(absl::Duration duration) const {
  return log_.now_ms() + CeilMillis(Bounded(duration));
}

void StepTable::Open(StepOperation& step) {
  if (!cancel_.ok()) return deferred_.push_back(&step);
  step.number_ = AddCommand(step);
  if (step.kind() == JournalEntry::WAIT && TakeSignal(step)) return;
  open_[step.number_] = &step;
  if (step.kind() == JournalEntry::RUN) ++open_functions_;
  if (step.kind() == JournalEntry::TIMER || step.request_.duration == absl::InfiniteDuration()) return;
  JournalEntry timer;
  timer.set_kind(JournalEntry::TIMER);
  timer.set_name("timeout");
  timer.set_due_at_ms(DueIn(step.request_.duration));
  step.timer_ = log_.Add(timer);
  open_[step.timer_] = &step;
}

uint32_t StepTable::AddCommand(StepOperation& step) {
  StepRequest& request = step.request_;
  if (step.kind() == JournalEntry::CALL)
    return sender_.Send(JournalEntry::CALL, std::move(*std::exchange(request.send, nullptr)));
  if (step.kind() == JournalEntry::TIMER || request.duration != absl::InfiniteDuration())
    request.command.set_due_at_ms(DueIn(request.duration));
  return log_.Add(request.command);
}

bool StepTable::TakeSignal(StepOperation& step) {
  const auto waiting = signals_.find(step.request_.command.method());
  if (waiting == signals_.end()) return false;
  std::string payload = std::move(*waiting->second.front().second.mutable_payload());
  waiting->second.pop_front();
  if (waiting->second.empty()) signals_.erase(waiting);
  step.Finish(std::move(payload));
  return true;
}

void StepTable::Drop(StepOperation& step) {
  std::erase(deferred_, &step);
  Close(step);
}

void StepTable::Close(StepOperation& step, uint32_t answered) {
  if (open_.erase(step.number_) == 0) return;
  if (step.kind() == JournalEntry::RUN) --open_functions_;
  if (step.number_ != answered && step.kind() != JournalEntry::WAIT)
    CancelEntry(step.number_, /*keep_open=*/false);
  if (open_.erase(step.timer_) > 0 && step.timer_ != answered) CancelEntry(step.timer_, /*keep_open=*/false);
}

void StepTable::CancelEntry(uint32_t number, bool keep_open) {
  JournalEntry command;
  command.set_kind(JournalEntry::CANCEL_STEP);
  command.set_step(number);
  command.set_keep_open(keep_open);
  log_.Add(command);
}

void StepTable::OnResult(const JournalEntry& result) {
  const auto found = open_.find(result.step());
  if (found == open_.end()) return;
  StepOperation& step = *found->second;
  Close(step, result.step());
  if (result.step() == step.timer_) {
    return step.Finish(
        absl::DeadlineExceededError(absl::StrCat(DescribeCommand(step.request_.command), " timed out after ",
                                                 absl::FormatDuration(step.request_.duration))));
  }
  if (result.error().code() == 0) return step.Finish(result.payload());
  absl::Status error = wire::Decode(result.error());
  // It ends with the other steps, so that the code sees the cancel only once.
  if (!cancel_.ok() && absl::IsCancelled(error)) return deferred_.push_back(&step);
  step.Finish(std::move(error));
}

void StepTable::OnSignal(const JournalEntry& signal) {
  const auto waiter = std::ranges::find_if(open_, [&](const auto& entry) {
    return entry.second->kind() == JournalEntry::WAIT &&
           entry.second->request_.command.method() == signal.method();
  });
  if (waiter == open_.end()) {
    signals_[signal.method()].emplace_back(log_.size() - 1, signal);
    return;
  }
  StepOperation& step = *waiter->second;
  Close(step);
  step.Finish(signal.payload());
}

void StepTable::OnCancel(const JournalEntry& cancel) {
  const std::string& reason = cancel.error().message();
  cancel_ = absl::CancelledError(reason.empty() ? "the run was cancelled" : reason);
  for (const auto& [number, step] : open_) {
    if (step->kind() == JournalEntry::RUN) CancelEntry(number, /*keep_open=*/true);
  }
}

bool StepTable::ApplyCancel() {
  if (cancel_.ok() || open_functions_ > 0) return false;
  const absl::Status why = std::exchange(cancel_, absl::OkStatus());
  std::vector<StepOperation*> steps;
  steps.reserve(open_.size() + deferred_.size());
  for (const auto& [number, step] : open_) steps.push_back(step);
  steps.insert(steps.end(), deferred_.begin(), deferred_.end());
  deferred_.clear();
  for (StepOperation* step : steps) {
    // An Any() drops its other members when the first one ends.
    if (!step->running()) continue;
    Close(*step);
    step->Finish(why);
  }
  return true;
}

const StepFunction* StepTable::FunctionOf(uint32_t number) const {
  const auto found = open_.find(number);
  if (found == open_.end() || found->second->kind() != JournalEntry::RUN) return nullptr;
  return &found->second->request_.function;
}

std::string StepTable::Describe() const {
  constexpr int kMaxDescribed = 3;
  std::string text;
  int described = 0;
  for (const auto& [number, step] : open_) {
    if (number == step->timer_) continue;
    if (described++ == kMaxDescribed) return text + " and more";
    absl::StrAppend(&text, text.empty() ? "" : ", ", DescribeCommand(step->request_.command));
  }
  return text;
}

std::vector<JournalEntry> StepTable::TakeSignals() {
  std::map<uint32_t, JournalEntry> by_number;
  for (auto& [name, waiting] : std::exchange(signals_, {})) {
    for (auto& [number, signal] : waiting) by_number.emplace(number, std::move(signal));
  }
  std::vector<JournalEntry> signals;
  signals.reserve(by_number.size());
  for (auto& [number, signal] : by_number) signals.push_back(std::move(signal));
  return signals;
}

}  // namespace waybill::internal
