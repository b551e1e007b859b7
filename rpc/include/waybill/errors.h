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

// For a handler to return when something that it calls asks it to slow down. The whole application gets no
// queued message for `delay`, or at most five minutes, and then one at a time until one is not throttled.
// It uses up no attempt, unless this message is throttled while others succeed. Without a delay, the pause
// starts at one second and doubles.
absl::Status Throttled(absl::Status error, absl::Duration delay = absl::ZeroDuration());

// For a handler to return: do not try this message again, whatever the error's code.
absl::Status Permanent(absl::Status error);

}  // namespace waybill
