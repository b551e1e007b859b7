#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Hands out a snapshot of the store a page at a time, between the commits.
class BackupRequests final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Now& now;
    Effects& effects;
    Random& random;
    Alarms& alarms;
  };

  explicit BackupRequests(const Deps& deps) : Task(deps.scheduler), deps_(deps) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Ask(const admin::Backup& request, const AdminResponder& responder);

 private:
  class PageReader;

  struct Backup {
    // The next page's. Empty while one is being read.
    std::string cursor{};
    Millis abandoned_at = kNever;
    // Only the store's thread calls it.
    std::shared_ptr<PageReader> reader{};
  };

  void Step(Wakeup& wakeup) override;
  void ReadPage(uint64_t id, const AdminResponder& responder);
  void OnPage(uint64_t id, absl::StatusOr<admin::Response>& page, const AdminResponder& responder);

  const Deps deps_;
  std::map<uint64_t, Backup> backups_;
};

}  // namespace waybill::core
