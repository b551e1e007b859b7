#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "broker/core/admin/asker.h"
#include "broker/core/commons.h"

namespace waybill::core {

// Hands out a snapshot of the store a page at a time, between the commits.
class BackupDesk final : public Task {
 public:
  explicit BackupDesk(Commons& commons) : Task(commons.agenda), commons_(commons) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Ask(const admin::Backup& request, const Asker& asker);

 private:
  class Pager;

  struct Backup {
    // The next page's. Empty while one is being read.
    std::string cursor{};
    Millis abandoned_at = kNever;
    // Only the store's thread calls it.
    std::shared_ptr<Pager> pager{};
  };

  void Step(Wake& wake) override;
  void ReadPage(uint64_t id, const Asker& asker);
  void OnPage(uint64_t id, absl::StatusOr<admin::Response>& page, const Asker& asker);

  Commons& commons_;
  std::map<uint64_t, Backup> backups_;
};

}  // namespace waybill::core
