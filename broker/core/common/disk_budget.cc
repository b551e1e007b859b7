#include "broker/core/common/disk_budget.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "broker/core/notice.h"

namespace waybill::core {
namespace {

constexpr std::string_view kWaitingAlarm =
    "messages wait for room on the disk: their outcomes need more than they free; make room, or purge a "
    "queue";

admin::NodeStatus::Disk LevelOf(std::optional<uint64_t> free_bytes, uint64_t reserve) {
  // A large message is refused a little above the watermark, and the disk then counts as nearly full too.
  if (!free_bytes || *free_bytes >= reserve + (reserve / 8)) return admin::NodeStatus::OPEN;
  return *free_bytes >= reserve / 2 ? admin::NodeStatus::SENDS_REFUSED : admin::NodeStatus::DRAINING_ONLY;
}

}  // namespace

void DiskBudget::ReportWaiting() { alarms_.Raise(std::string(kWaitingAlarm)); }

bool DiskBudget::OnStored(std::optional<uint64_t> free_bytes) {
  free_bytes_ = free_bytes;
  committing_bytes_ = 0;
  const auto level = LevelOf(free_bytes, settings_.disk_reserve_bytes);
  if (std::exchange(level_, level) == level) return false;
  if (is_short()) {
    effects_.Log(Severity::kWarning,
                 absl::StrCat("the disk is nearly full, with ", *free_bytes, " bytes left"));
  } else {
    effects_.Log(Severity::kInfo, "the disk has room again");
    alarms_.Clear(kWaitingAlarm);
  }
  return true;
}

}  // namespace waybill::core
