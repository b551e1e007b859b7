#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace waybill::calendar {

// A cron expression: minute, hour, day of the month, month and day of the week. docs/schedules.md has the
// syntax.
class Cron {
 public:
  // The error is INVALID_ARGUMENT, and names the field and the cause. It also refuses an expression that
  // matches no date, such as 30 February.
  static absl::StatusOr<Cron> Parse(std::string_view text);

  // The first matching time after `after`, which must be finite. Local times that the zone's clocks skip
  // match once, at the end of the gap. One that they repeat matches the first time.
  absl::Time Next(absl::Time after, const absl::TimeZone& zone) const;

 private:
  Cron() = default;

  static absl::StatusOr<Cron> ParseFields(std::string_view text);
  bool MatchesSomeDate() const;
  bool MatchesDay(absl::CivilDay day) const;
  absl::CivilMinute FirstFrom(absl::CivilMinute time) const;

  // Bit N is set if the value N matches. Sunday is 0.
  uint64_t minutes_ = 0;
  uint64_t hours_ = 0;
  uint64_t days_ = 0;
  uint64_t months_ = 0;
  uint64_t weekdays_ = 0;
  // Whether one of the two day fields is enough.
  bool either_day_ = false;
};

}  // namespace waybill::calendar
