#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/calendar/cron.h"
#include "broker/core/now.h"
#include "waybill/admin.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// The times at which one schedule fires. A cron expression's are on the wall clock. An interval's are on the
// steady clock, so that a step of the wall clock neither stops nor hurries it.
class Timetable {
 public:
  // `progress` must outlive it, and may change meanwhile.
  static absl::StatusOr<Timetable> Of(const admin::ScheduleSettings& settings, const absl::TimeZone& zone,
                                      const storage::ScheduleProgress& progress);

  bool is_interval() const { return !cron_; }
  Millis TimeOf(Now now) const { return is_interval() ? now.steady : now.wall; }
  Millis ToWall(Millis time) const { return time + WallOffset(); }
  Millis FromWall(Millis wall) const { return wall - WallOffset(); }

  // The first firing after that time.
  Millis Next(Millis after) const;
  Millis FirstUndecided() const { return Next(progress_->decided_until_ms()); }
  // The last `count` undecided firings up to `now`, in order.
  std::vector<Millis> LastUndecided(Millis now, size_t count) const;
  // The undecided firings before `end`. For a cron expression it stops counting at 100.
  uint64_t CountUndecided(Millis end) const;

 private:
  Timetable(std::optional<calendar::Cron> cron, absl::TimeZone zone, Millis interval,
            const storage::ScheduleProgress& progress)
      : cron_(cron), zone_(zone), interval_(interval), progress_(&progress) {}

  Millis WallOffset() const { return is_interval() ? progress_->wall_offset_ms() : 0; }
  Millis NextByCron(Millis after) const;

  std::optional<calendar::Cron> cron_;
  absl::TimeZone zone_;
  Millis interval_;
  const storage::ScheduleProgress* progress_;
};

// Makes a schedule start from now, without what it has not fired. `was_cron` keeps a cron expression from
// repeating a time after the clock has stepped back.
void StartFromNow(const admin::ScheduleSettings& settings, Now now, bool was_cron,
                  storage::ScheduleProgress& progress);

// Adjusts the progress to what the clocks have done. Returns whether that must be saved.
bool FollowClocks(const admin::ScheduleSettings& settings, Now now, storage::ScheduleProgress& progress);

}  // namespace waybill::core
