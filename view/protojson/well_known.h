// The string forms of Timestamp, Duration and FieldMask. Errors are as in scalars.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::view::protojson {

// The fields of a Timestamp or a Duration.
struct SecondsAndNanos {
  int64_t seconds = 0;
  int32_t nanos = 0;
};

absl::StatusOr<SecondsAndNanos> ParseTimestamp(std::string_view text);
absl::StatusOr<std::string> FormatTimestamp(SecondsAndNanos time);

absl::StatusOr<SecondsAndNanos> ParseDuration(std::string_view text);
absl::StatusOr<std::string> FormatDuration(SecondsAndNanos duration);

// Converts between "user.displayName,photo" and the paths "user.display_name" and "photo".
absl::StatusOr<std::vector<std::string>> ParseFieldMask(std::string_view text);
absl::StatusOr<std::string> FormatFieldMask(const std::vector<std::string>& paths);

}  // namespace waybill::view::protojson
