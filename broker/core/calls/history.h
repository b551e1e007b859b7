#pragma once

#include <cstdint>
#include <string>

#include "broker/core/common/disk_budget.h"
#include "broker/core/common/random.h"
#include "broker/core/common/read_cursor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/list_writer.h"

namespace waybill::core {

// What became of ended messages, for `trace` and `find`: a page for each commit, within an age and a size.
// It is the first thing to go when the disk is nearly full.
class History final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Random& random;
    const DiskBudget& disk;
  };

  History(const Deps& deps, uint64_t saved_bytes);

  // Keeps the message without its payload and headers.
  void Add(const std::string& queue, records::QueuedMessage& ended);

 private:
  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override;
  uint64_t Budget() const { return deps_.disk.is_short() ? 0 : deps_.settings.history_bytes; }
  bool IsTooOld(Millis written) const;
  void Trim();

  const Deps deps_;
  records::ListWriter page_;
  ReadCursor oldest_{records::Prefix(records::Kind::kHistoryPage)};
  uint64_t bytes_;
};

}  // namespace waybill::core
