#include "rpc/workflow/command_log.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/workflows.h"

namespace waybill::internal {

std::string DescribeCommand(const wire::JournalEntry& command) {
  switch (command.kind()) {
    case wire::JournalEntry::CALL:
      return absl::StrCat("call ", command.method(), " at ", command.address());
    case wire::JournalEntry::SEND:
      return absl::StrCat("send ", command.method(), " to ", command.address());
    case wire::JournalEntry::UNDO:
      return absl::StrCat("undo ", command.method(), " at ", command.address());
    case wire::JournalEntry::PUBLISH:
      return absl::StrCat("publish ", command.method(), " on ", command.address());
    case wire::JournalEntry::TIMER:
      return command.name();
    case wire::JournalEntry::RUN:
      return absl::StrCat("run ", wire::Quoted(command.name()));
    case wire::JournalEntry::WAIT:
      return absl::StrCat("signal ", command.method());
    case wire::JournalEntry::CANCEL_STEP:
      return absl::StrCat("the cancelling of step ", command.step());
    case wire::JournalEntry::MARKER:
      return absl::StrCat("marker ", wire::Quoted(command.name()));
    default:
      return absl::StrCat("an entry of kind ", static_cast<int>(command.kind()));
  }
}

void CommandLog::AddInput(const wire::JournalEntry& input) {
  ++size_;
  now_ms_.store(std::max(now_ms(), input.at_ms()), std::memory_order_relaxed);
}

void CommandLog::BeginTurn(const wire::JournalEntry& input, TurnEffects& effects) {
  AddInput(input);
  effects_ = &effects;
}

void CommandLog::BeginReplay(const wire::JournalEntry& input, JournalSpan commands) {
  AddInput(input);
  recorded_ = commands;
}

void CommandLog::EndTurn(const char* instead) {
  if (!recorded_.empty()) FailWithMismatch(DescribeCommand(*recorded_.front()), instead);
  recorded_ = {};
  effects_ = nullptr;
}

uint32_t CommandLog::Add(const wire::JournalEntry& command) {
  if (!failure_.ok()) return size_++;
  if (!replaying()) {
    *effects_->outcome.add_commands() = command;
    if (effects_->outcome.commands_size() > static_cast<int>(wire::kMaxJournalEntries)) {
      FailWithMisuse(absl::StrCat("a journal holds at most ", wire::kMaxJournalEntries,
                                  " entries; divide the work with Restart()"));
    }
  } else if (NextIfMatching(command) != nullptr) {
    recorded_ = recorded_.subspan(1);
  } else {
    FailWithMismatch(recorded_.empty() ? "no step here" : DescribeCommand(*recorded_.front()),
                     absl::StrCat("has ", DescribeCommand(command)));
  }
  return size_++;
}

uint32_t CommandLog::Add(const wire::JournalEntry& command, Context::Sent send) {
  if (!replaying() && failure_.ok()) {
    effects_->sends.push_back(std::move(send));
    if (effects_->sends.size() > wire::kMaxOutcomeActions) {
      FailWithMisuse(absl::StrCat("a workflow may send at most ", wire::kMaxOutcomeActions,
                                  " messages without waiting in between"));
    }
  }
  return Add(command);
}

const wire::JournalEntry* CommandLog::NextIfMatching(const wire::JournalEntry& command) const {
  if (recorded_.empty()) return nullptr;
  const wire::JournalEntry& next = *recorded_.front();
  if (next.kind() != command.kind()) return nullptr;
  // In an export, a CANCEL_STEP also has the names of its step.
  const bool matches = next.kind() == wire::JournalEntry::CANCEL_STEP
                           ? next.step() == command.step()
                           : next.name() == command.name() && next.address() == command.address() &&
                                 next.method() == command.method();
  return matches ? &next : nullptr;
}

void CommandLog::FailWithMismatch(const std::string& in_journal, const std::string& in_code) {
  failure_.Update(wire::AsHeld(absl::FailedPreconditionError(
      absl::StrCat("the code does not match the journal at step ", size_, ": the journal has ", in_journal,
                   ", but the code ", in_code))));
}

void CommandLog::FailWithMisuse(const std::string& problem) {
  failure_.Update(
      wire::AsHeld(absl::FailedPreconditionError(absl::StrCat("at step ", size_, ": ", problem))));
}

}  // namespace waybill::internal
