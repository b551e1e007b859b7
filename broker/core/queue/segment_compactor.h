#pragma once

#include <deque>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/common/disk_budget.h"
#include "broker/core/common/read_cursor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/storage/records/keys.h"

namespace waybill::core {

// Rewrites segments in which most messages have ended, so that a few that wait long pin little disk. The
// rewritten segment keeps its key and its messages keep their positions, so references to them stay valid.
class SegmentCompactor final : public Task {
 public:
  SegmentCompactor(Scheduler& scheduler, const Now& now, Effects& effects, const DiskBudget& disk)
      : Task(scheduler), now_(now), effects_(effects), disk_(disk) {}

  // For a segment that has no message left in memory.
  void Consider(const Segment& segment);
  void Forget(const std::string& location);

 private:
  void Step(Wakeup& wakeup) override;
  void ReadSaved();
  void Add(const std::string& location);
  void Compact(std::vector<std::string> locations);

  const Now& now_;
  Effects& effects_;
  const DiskBudget& disk_;
  // When each was considered, oldest first. Those that are not in `waiting_` have been erased since.
  std::deque<std::pair<Millis, std::string>> candidates_;
  std::set<std::string> waiting_;
  bool reading_ = false;
  // The segments that waited before a restart.
  ReadCursor saved_{records::Prefix(records::Kind::kSparseSegment)};
};

}  // namespace waybill::core
