#include "broker/core/schedules/timetable.h"

#include <algorithm>
#include <cstdlib>
#include <deque>

namespace waybill::core {
namespace {

// The two clocks are read one after the other, so a smaller difference is no step.
constexpr Millis kSmallestClockStep = 1000;
constexpr Millis kCronResolution = 60'000;

// The steady clock goes back only a little in a crash, but may start anew after a repair.
bool FollowSteadyClock(Now now, storage::ScheduleProgress& progress) {
  constexpr Millis kMostLostInCrash = 60'000;
  if (std::abs(now.wall - now.steady - progress.wall_offset_ms()) >= kSmallestClockStep)
    progress.set_wall_offset_ms(now.wall - now.steady);
  if (progress.decided_until_ms() <= now.steady + kMostLostInCrash) return false;
  progress.set_decided_until_ms(now.steady);
  return true;
}

// A clock that jumps ahead by a year, and then back, must not stop the schedule for a year.
bool ReopenMissedFirings(Millis wall, storage::ScheduleProgress& progress) {
  if (wall + kSmallestClockStep >= progress.missed_before_ms()) return false;
  const bool keeps_earlier = progress.early_until_ms() > progress.missed_after_ms();
  progress.set_early_from_ms(keeps_earlier ? std::min(progress.early_from_ms(), progress.missed_before_ms())
                                           : progress.missed_before_ms());
  progress.set_early_until_ms(std::max(progress.early_until_ms(), progress.decided_until_ms()));
  progress.set_decided_until_ms(std::max(progress.missed_after_ms(), wall));
  // The clock may go back further.
  progress.set_missed_before_ms(wall > progress.missed_after_ms() ? wall : 0);
  return true;
}

}  // namespace

absl::StatusOr<Timetable> Timetable::Of(const admin::ScheduleSettings& settings, const absl::TimeZone& zone,
                                        const storage::ScheduleProgress& progress) {
  if (settings.every_ms() > 0) return Timetable(std::nullopt, zone, settings.every_ms(), progress);
  const absl::StatusOr<calendar::Cron> cron = calendar::Cron::Parse(settings.cron());
  if (!cron.ok()) return cron.status();
  return Timetable(*cron, zone, kCronResolution, progress);
}

Millis Timetable::NextByCron(Millis after) const {
  return absl::ToUnixMillis(cron_->Next(absl::FromUnixMillis(after), zone_));
}

Millis Timetable::Next(Millis after) const {
  if (is_interval()) {
    const Millis since_firing =
        (((after - progress_->decided_until_ms()) % interval_) + interval_) % interval_;
    return after - since_firing + interval_;
  }
  const Millis next = NextByCron(after);
  const bool was_early = next >= progress_->early_from_ms() && next <= progress_->early_until_ms();
  return was_early ? NextByCron(progress_->early_until_ms()) : next;
}

// It looks further and further back, so that a long outage costs little.
std::vector<Millis> Timetable::LastUndecided(Millis now, size_t count) const {
  const Millis decided = progress_->decided_until_ms();
  for (Millis span = interval_;; span *= 2) {
    std::deque<Millis> times;
    for (Millis time = Next(std::max(decided, now - span)); time <= now; time = Next(time)) {
      times.push_back(time);
      if (times.size() > count) times.pop_front();
    }
    if (times.size() == count || now - span <= decided) return {times.begin(), times.end()};
  }
}

uint64_t Timetable::CountUndecided(Millis end) const {
  constexpr uint64_t kMostCounted = 100;
  if (is_interval()) return std::max<Millis>(0, end - 1 - progress_->decided_until_ms()) / interval_;
  uint64_t count = 0;
  for (Millis time = FirstUndecided(); time < end && count < kMostCounted; time = Next(time)) ++count;
  return count;
}

void StartFromNow(const admin::ScheduleSettings& settings, Now now, bool was_cron,
                  storage::ScheduleProgress& progress) {
  const bool is_cron = settings.every_ms() == 0;
  const Millis decided = was_cron ? progress.decided_until_ms() : 0;
  progress.set_decided_until_ms(is_cron ? std::max(now.wall, decided) : now.steady);
  progress.set_wall_offset_ms(is_cron ? 0 : now.wall - now.steady);
  if (is_cron && was_cron) return;
  // Nothing before now has fired, so a clock that was ahead when the schedule began may also be put right.
  progress.set_missed_after_ms(0);
  progress.set_missed_before_ms(is_cron ? now.wall : 0);
  progress.clear_early_from_ms();
  progress.clear_early_until_ms();
}

bool FollowClocks(const admin::ScheduleSettings& settings, Now now, storage::ScheduleProgress& progress) {
  return settings.every_ms() > 0 ? FollowSteadyClock(now, progress) : ReopenMissedFirings(now.wall, progress);
}

}  // namespace waybill::core
