#pragma once

#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "waybill/errors.h"
#include "waybill/message.pb.h"

// Converts errors between absl::Status and the wire. What Waybill knows about a failure is kept in the
// status's payloads. Those are never sent as details: a handler that passes on the error of a call it made
// must not tell its own caller "did not run".
namespace waybill::wire {

// Cuts the text to its limit, between two characters, and leaves out the details that do not fit. The code
// always stays.
Status Encode(const absl::Status& error, Progress progress);
// The result is never OK, whatever the peer wrote.
absl::Status Decode(const Status& error);

absl::Status With(absl::Status error, Progress progress);
absl::Status With(absl::Status error, const MessageId& id);

// These read the marks of RetryAfter(), Throttled() and Permanent(), and that of a method which is not
// implemented.
std::optional<absl::Duration> RetryDelayOf(const absl::Status& error);
bool IsThrottled(const absl::Status& error);
bool IsPermanent(const absl::Status& error);
absl::Status AsMissingMethod(absl::Status error);
bool IsMissingMethod(const absl::Status& error);
// For a message that this release of a program cannot handle, and that is to wait for another.
absl::Status AsHeld(absl::Status error);
bool IsHeld(const absl::Status& error);

}  // namespace waybill::wire
