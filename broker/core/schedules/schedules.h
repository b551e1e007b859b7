#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "broker/core/application/catalog_publisher.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/common/summary_log.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/routing/router.h"
#include "broker/core/schedules/run_sender.h"
#include "broker/core/schedules/schedule_table.h"
#include "broker/core/schedules/timetable.h"
#include "broker/core/schedules/zone_cache.h"
#include "broker/core/settings.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::core {

// Fires the node's schedules. A run's message and the schedule's progress are written in one commit, and the
// next timer follows from that progress alone. So each firing is decided once, whatever crashes.
//
// A firing that cannot be sent, for any reason, stays undecided and is tried again.
class Schedules final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Alarms& alarms;
    const DiskBudget& disk;
    const CatalogPublisher& catalog;
    Router& router;
  };

  Schedules(const Deps& deps, records::SavedSchedules saved, uint64_t seed);

  const ScheduleTable& table() const { return table_; }
  const RunSender& sender() const { return sender_; }
  ZoneCache& zones() { return zones_; }
  admin::ScheduleTotals Totals() const;

  // Adds a schedule whose settings are valid, or replaces one. That keeps its runs and whether it is paused.
  void Put(storage::Schedule record);
  // These take a name that exists.
  void Remove(const std::string& name) { table_.Erase(name); }
  void SetPaused(const std::string& name, bool paused);
  absl::Status RunNow(const std::string& name, bool force);

  // Takes over the configuration file's schedules, and has those with a problem try again.
  void OnSettingsChanged();
  void OnClockSteppedBack();

 private:
  void Step(Wakeup& wakeup) override;
  void Restore(const std::string& name, records::SavedSchedule saved);
  void ApplyFile();
  // Has Visit() called for it soon.
  void Wake(const std::string& name);
  // Decides the firings that are due, and sets the next timer.
  void Visit(const std::string& name);
  absl::Status DecideDue(LoadedSchedule& schedule, const Timetable& timetable);
  absl::Status Decide(LoadedSchedule& schedule, const Timetable& timetable, Millis time, bool may_skip);
  void RecordMissed(LoadedSchedule& schedule, const Timetable& timetable, Millis end);
  bool IsLate(const Timetable& timetable, Millis time) const;
  const admin::ScheduleRun* BlockingRun(const LoadedSchedule& schedule) const;
  void RetryLater(const std::string& name, const absl::Status& why);
  void OnRunEnded(const wire::Message& continuation);

  const Deps deps_;
  const Now started_ = deps_.now;
  ScheduleTable table_{deps_.effects};
  ZoneCache zones_{deps_.scheduler, deps_.effects};
  RunSender sender_;
  SummaryLog problem_log_{deps_.scheduler, deps_.now, deps_.effects};
  SummaryLog run_log_{deps_.scheduler, deps_.now, deps_.effects};
  admin::ScheduleCounts counts_;
  // How much more it may do before it lets the next commit and other tasks have their turn.
  int64_t work_left_ = 0;
  bool waits_for_store_ = false;
  Millis zones_tried_at_ = started_.steady;
};

}  // namespace waybill::core
