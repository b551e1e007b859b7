#include "broker/core/application/turn_checks.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/application/retry_policy.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

using JournalKind = wire::JournalEntry;

bool IsCommand(const wire::JournalEntry& entry) {
  return JournalKind::Kind_IsValid(entry.kind()) && entry.kind() >= JournalKind::CALL &&
         entry.kind() != JournalKind::END;
}

absl::Status CheckCommands(const wire::Outcome& outcome) {
  int sends = 0;
  for (const wire::JournalEntry& command : outcome.turn().commands()) {
    const JournalKind::Kind kind = command.kind();
    if (!IsCommand(command))
      return absl::InvalidArgumentError("a turn has an entry that is no command that this broker knows");
    if (absl::Status valid = RetryPolicy::Check(command.retry()); !valid.ok()) return valid;
    if (kind != JournalKind::CALL && kind != JournalKind::SEND && kind != JournalKind::PUBLISH) continue;
    if (sends == outcome.sends_size())
      return absl::InvalidArgumentError("a turn has a command without its send");
    const wire::Message& send = outcome.sends(sends++);
    if (kind == JournalKind::CALL && (send.rule() != wire::PERSISTENT || !send.topic().empty()))
      return absl::InvalidArgumentError("a workflow's call must be persistent");
  }
  if (sends == outcome.sends_size() && outcome.cancels().empty() && !outcome.has_state())
    return absl::OkStatus();
  return absl::InvalidArgumentError("a turn can have no state, no cancels, and no send without a command");
}

absl::Status CheckEnding(const wire::TurnOutcome& turn) {
  const auto& signals = turn.restart().signals();
  if (signals.size() > wire::kMaxOutcomeActions ||
      std::ranges::any_of(signals, [](const wire::JournalEntry& signal) {
        return signal.kind() != JournalKind::SIGNAL ||
               signal.payload().size() > wire::kMaxJournalPayloadBytes;
      })) {
    return absl::InvalidArgumentError(
        absl::StrCat("a restart passes on only signals, and at most ", wire::kMaxOutcomeActions));
  }
  const size_t bytes = turn.end().reply().size() + turn.restart().input().size();
  if (bytes <= wire::kMaxJournalPayloadBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the run's ", turn.has_end() ? "reply" : "next input",
                                                   " has ", bytes, " bytes, over a journal's limit of ",
                                                   wire::kMaxJournalPayloadBytes));
}

bool OpensStep(const wire::JournalEntry& command) {
  return command.kind() == JournalKind::CALL || command.kind() == JournalKind::TIMER ||
         command.kind() == JournalKind::RUN;
}

absl::Status CheckJournalSize(uint64_t entries, uint64_t bytes, bool opens_step, bool is_cancelled) {
  const auto is_within = [&](uint64_t max_entries, uint64_t max_bytes) {
    return entries <= max_entries && bytes <= max_bytes;
  };
  if (is_within(wire::kMaxJournalEntries, wire::kMaxJournalBytes) ||
      (!opens_step && is_within(wire::kJournalEntriesCap, wire::kJournalBytesCap)) ||
      (is_cancelled && is_within(wire::kCancelledJournalEntriesCap, wire::kCancelledJournalBytesCap)))
    return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the journal would have ", entries, " entries and ", bytes, " bytes, over the limit of ",
                   wire::kMaxJournalEntries, " entries or ", wire::kMaxJournalBytes,
                   " bytes; have the workflow call Restart, which begins a new journal"));
}

}  // namespace

uint64_t JournalBytesOf(const wire::JournalEntry& input, const wire::TurnOutcome& turn) {
  uint64_t bytes = input.ByteSizeLong();
  for (const wire::JournalEntry& command : turn.commands()) bytes += command.ByteSizeLong();
  return bytes;
}

absl::Status CheckTurn(const storage::WorkflowRun& run, const wire::JournalEntry& input,
                       const wire::Outcome& outcome) {
  const wire::TurnOutcome& turn = outcome.turn();
  if (absl::Status valid = CheckCommands(outcome); !valid.ok()) return valid;
  if (turn.ending_case() != wire::TurnOutcome::ENDING_NOT_SET) return CheckEnding(turn);
  return CheckJournalSize(uint64_t{1} + run.report().entries() + static_cast<uint64_t>(turn.commands_size()),
                          run.report().bytes() + JournalBytesOf(input, turn),
                          std::ranges::any_of(turn.commands(), OpensStep),
                          run.has_cancel() || input.kind() == JournalKind::CANCEL);
}

absl::Status CheckRoomForSignal(const wire::RunReport& run, const wire::JournalEntry& signal,
                                const wire::TurnOutcome& turn) {
  constexpr size_t kSmallSignalBytes = size_t{64} << 10;
  if (!turn.commands().empty() || turn.ending_case() != wire::TurnOutcome::ENDING_NOT_SET)
    return absl::OkStatus();
  const size_t bytes = signal.ByteSizeLong();
  const size_t limit = bytes > kSmallSignalBytes ? wire::kMaxJournalBytes / 2 : wire::kMaxJournalBytes;
  if (run.bytes() + bytes <= limit && run.entries() < wire::kMaxJournalEntries) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the run does not wait for this signal, and its journal of ", run.entries(), " entries and ",
      run.bytes(),
      " bytes has no room to keep it; have the workflow call Restart, which begins a new journal"));
}

}  // namespace waybill::core
