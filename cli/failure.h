// Turns a command's error into its message and exit code. A plain error is exit code 1.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace waybill::cli {

enum class ExitCode : uint8_t { kSuccess = 0, kFailure = 1, kWrongUsage = 2, kOutcomeUnknown = 3 };

absl::Status UsageError(std::string_view text);

absl::Status WithUnknownOutcome(absl::Status error);

// For the failure of a call, or of a change to the broker: says how far it got.
// A direct call leaves no record, so only a queued one is pointed to `waybill trace`.
absl::Status CallError(const absl::Status& failure, bool is_direct = false);

// For a change that is checked first and sent then. Only a lost or late answer leaves its outcome unknown.
absl::Status ChangeError(const absl::Status& failure);

// For an error that lists several problems, one a line: notes all but the last, and returns that one.
absl::Status NoteAllButLast(const absl::Status& problems);

// Adds a second line, which says what to do next.
absl::Status WithAdvice(absl::Status error, std::string_view advice);

// For an error that is in the broker's log already, so that Explain() writes nothing.
absl::Status AsLogged(absl::Status error);

ExitCode ExitCodeOf(const absl::Status& status);

// Writes an error to standard error.
void Explain(const absl::Status& error);

}  // namespace waybill::cli
