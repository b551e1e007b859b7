#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// What a turn adds to its journal, without an END.
uint64_t JournalBytesOf(const wire::JournalEntry& input, const wire::TurnOutcome& turn);

// Checks an outcome against the rules of TurnOutcome, and against the limits of the journal that `run`
// reports.
absl::Status CheckTurn(const wire::RunReport& run, const wire::JournalEntry& input,
                       const wire::Outcome& outcome);

}  // namespace waybill::core
