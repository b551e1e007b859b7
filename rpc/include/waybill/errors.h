#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "waybill/message_id.h"

namespace waybill {

// How far a failed call got.
enum class Progress : uint8_t {
  // The outcome is unknown: a queued message may even run later.
  kMayHaveRun,
  // No handler ran, and none will.
  kDidNotRun,
  // The error is the handler's own.
  kRan,
};

Progress ProgressOf(const absl::Status& status);

// False only where it is certain that no handler ran, so that calling again repeats nothing.
inline bool MayHaveRun(const absl::Status& status) { return ProgressOf(status) != Progress::kDidNotRun; }

// The message that a failure is about, if it got as far as having an id.
std::optional<MessageId> MessageIdOf(const absl::Status& status);

// For a handler to return: try this queued message again after `delay`, whatever the error's code.
// It uses up an attempt. A negative delay counts as zero.
absl::Status RetryAfter(absl::Status error, absl::Duration delay);

// For a handler to return: do not try this message again, whatever the error's code.
absl::Status Permanent(absl::Status error);

}  // namespace waybill
