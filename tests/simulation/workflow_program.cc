#include "tests/simulation/workflow_program.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"
#include "tests/simulation/call.h"

namespace waybill::simulation {

using JournalKind = wire::JournalEntry;

wire::Offer FlowOffer() {
  wire::Offer offer;
  offer.add_methods()->set_name(kFlowMethod);
  offer.mutable_methods(0)->set_workflow(true);
  offer.add_methods()->set_name(kFlowSignal);
  offer.mutable_methods(1)->set_signal_of(kFlowMethod);
  return offer;
}

wire::JournalEntry& WorkflowProgram::Add(JournalKind::Kind kind) {
  if (kind == JournalKind::CALL || kind == JournalKind::TIMER || kind == JournalKind::RUN)
    open_.insert(size());
  journal_.emplace_back().set_kind(kind);
  wire::JournalEntry& command = *outcome_.mutable_turn()->add_commands();
  command.set_kind(kind);
  return command;
}

void WorkflowProgram::Send(JournalKind::Kind kind, const std::string& to, const std::string& key,
                           const std::string& payload) {
  Add(kind);
  wire::Message& send = *outcome_.add_sends();
  send.set_destination(to);
  send.set_method(kFlowMethod);
  send.set_key(key);
  send.set_payload(payload);
}

wire::Outcome WorkflowProgram::Take(const wire::JournalEntry& input) {
  is_valid_ &= (input.kind() == JournalKind::START) == journal_.empty();
  journal_.push_back(input);
  outcome_.mutable_turn();
  if (input.kind() == JournalKind::START) {
    input_ = input.payload();
    Begin(input.at_ms());
  } else if (input.kind() == JournalKind::SIGNAL) {
    signals_.push_back(input);
  } else if (input.kind() == JournalKind::CANCEL) {
    is_valid_ &= !std::exchange(cancelled_, true);
    StopSteps();
  } else if (input.step() == deadline_) {
    End(absl::DeadlineExceededError("it has waited in vain"));
    return std::exchange(outcome_, {});
  } else {
    is_valid_ &= open_.erase(input.step()) == 1;
  }
  if (open_.empty()) GoOn();
  return std::exchange(outcome_, {});
}

void WorkflowProgram::Begin(int64_t now) {
  Add(JournalKind::RUN).mutable_retry()->set_attempts(3);
  if (Has('r')) return;
  Send(JournalKind::CALL, kFlowService, "", "");
  Add(JournalKind::TIMER).set_due_at_ms(now + static_cast<int64_t>(run_ % 3000));
  if (Has('c'))
    Send(JournalKind::CALL, absl::StrCat(kFlow, "@n1"), absl::StrCat("child ", run_), Has('x') ? "lx" : "l");
  deadline_ = size();
  Add(JournalKind::TIMER).set_due_at_ms(now + 600'000);
  open_.erase(deadline_);
}

void WorkflowProgram::StopSteps() {
  for (const uint32_t step : std::set(open_)) {
    wire::JournalEntry& stop = Add(JournalKind::CANCEL_STEP);
    stop.set_step(step);
    stop.set_keep_open((run_ + step) % 2 == 0);
    if (!stop.keep_open()) open_.erase(step);
  }
}

void WorkflowProgram::GoOn() {
  if (Has('r')) {
    wire::TurnOutcome::Restart& restart = *outcome_.mutable_turn()->mutable_restart();
    restart.set_input(input_.substr(1));
    restart.mutable_signals()->Assign(signals_.begin(), signals_.end());
  } else if (cancelled_) {
    End(absl::CancelledError("as asked"));
  } else if (steps_left_ > 0) {
    --steps_left_;
    Add(JournalKind::RUN);
  } else if (!Has('x') && (Has('l') || signals_.size() >= 3)) {
    End(absl::OkStatus());
  }
}

void WorkflowProgram::End(const absl::Status& status) {
  Send(JournalKind::SEND, kLedger, "", absl::StrCat("end ", run_));
  wire::TurnOutcome::End& end = *outcome_.mutable_turn()->mutable_end();
  if (!status.ok()) *end.mutable_error() = wire::Encode(status, wire::RAN);
  for (const wire::JournalEntry& signal : signals_) end.mutable_reply()->append(signal.payload());
}

bool WorkflowProgram::Replay(uint32_t first, const std::vector<wire::JournalEntry>& entries) {
  uint32_t number = first;
  for (const wire::JournalEntry& entry : entries) {
    if (number == size() && entry.kind() <= JournalKind::CANCEL) Take(entry);
    if (number >= size() || journal_[number].kind() != entry.kind() ||
        journal_[number].at_ms() != entry.at_ms())
      return false;
    ++number;
  }
  return is_valid_ && number == size();
}

}  // namespace waybill::simulation
