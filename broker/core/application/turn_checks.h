#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// What a turn adds to its journal, without an END.
uint64_t JournalBytesOf(const wire::JournalEntry& input, const wire::TurnOutcome& turn);

// Checks an outcome against the rules of TurnOutcome, and against the limits of the run's journal.
absl::Status CheckTurn(const storage::WorkflowRun& run, const wire::JournalEntry& input,
                       const wire::Outcome& outcome);

// For a turn whose input is a signal. One that the code has only buffered must not take the room that the run
// needs.
absl::Status CheckRoomForSignal(const wire::RunReport& run, const wire::JournalEntry& signal,
                                const wire::TurnOutcome& turn);

}  // namespace waybill::core
