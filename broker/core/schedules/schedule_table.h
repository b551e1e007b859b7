#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/admin.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// One schedule, decoded for a change. It takes effect only through ScheduleTable.
struct LoadedSchedule {
  const admin::ScheduleSettings& settings() const { return record.settings(); }
  const std::string& name() const { return settings().name(); }

  storage::Schedule record;
  storage::ScheduleProgress progress;
};

// The node's schedules and their timers. It keeps them encoded, which takes a fraction of the memory, and
// writes each change to the store.
class ScheduleTable {
 public:
  struct Timer {
    bool on_wall = false;
    Millis time = kNever;
  };

  struct Row {
    std::string record;
    std::string progress;
    // Why it cannot fire, and how often it has tried since.
    std::string problem;
    uint32_t tries = 0;
    bool from_file = false;
    bool paused = false;
    bool failing = false;
    Timer timer;
  };
  using Rows = std::map<std::string, Row, std::less<>>;

  explicit ScheduleTable(Effects& effects) : effects_(effects) {}

  const Rows& rows() const { return rows_; }
  // As in Row::record. Equal records give equal bytes, whatever the order of their headers.
  static std::string Encode(const storage::Schedule& record);
  static LoadedSchedule Load(const Row& row);
  // For a name that exists.
  LoadedSchedule Load(const std::string& name) const { return Load(rows_.at(name)); }
  // All but the counts.
  const admin::ScheduleTotals& totals() const { return totals_; }

  // RESOURCE_EXHAUSTED if the record's owner would be over its limits with it.
  absl::Status CheckRoom(const storage::Schedule& record) const;
  // Adds a schedule or replaces it. Restore() is for one that the store has already.
  void Put(const LoadedSchedule& schedule);
  void Restore(const LoadedSchedule& schedule, records::SavedSchedule encoded);
  void SaveProgress(const LoadedSchedule& schedule);
  void Erase(const std::string& name);

  // An empty problem means that it has none.
  void SetProblem(const std::string& name, std::string problem);
  // Replaces the schedule's timer.
  void SetTimer(const std::string& name, Timer timer);
  // The schedule with the earliest timer that is due, or an empty name. It takes turns between the clocks.
  std::string NextDue(Now now);
  void AddTimersTo(Wakeup& wakeup) const;

 private:
  struct Usage {
    int64_t schedules = 0;
    int64_t bytes = 0;
  };
  using Timers = std::set<std::pair<Millis, std::string_view>>;

  void SetProgress(Row& row, const storage::ScheduleProgress& progress, std::string encoded);
  // `sign` is 1 or -1.
  void CountState(const Row& row, int sign);
  void CountUsage(const Row& row, int sign);
  Timers& TimersOf(Timer timer) { return timer.on_wall ? wall_timers_ : steady_timers_; }

  Effects& effects_;
  Rows rows_;
  Timers wall_timers_;
  Timers steady_timers_;
  bool wall_is_first_ = false;
  // By owner.
  std::map<std::string, Usage> usage_;
  admin::ScheduleTotals totals_;
};

}  // namespace waybill::core
