#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

// Quantities as people type them. Every error is INVALID_ARGUMENT, quotes the text and names the cause.
namespace waybill::wire {

// "5s", "1h30m", "1.5 days", "500 ms" or "0". From nanoseconds to weeks; at most 100 years.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

// Bytes: "4096", "10 MB" (powers of 1,000) or "64MiB" (powers of 1,024). Less than 2^63.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// "2030-01-31T09:00:00Z", "2030/01/31 9:00 +01:00", "31.01.2030", "Jan 31, 2030 9:00 PM" and the like.
// Without a zone it is a time in `local`, and without a time it is the start of the day. Refuses what has
// two readings: "01/02/2030", or a local time that a change of the clocks skips or repeats.
absl::StatusOr<absl::Time> ParseTime(std::string_view text, absl::TimeZone local = absl::LocalTimeZone());

}  // namespace waybill::wire
