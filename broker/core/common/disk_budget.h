#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "broker/core/common/alarms.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Decides what may be written while the disk is nearly full. Each kind of write stops at its own share of
// `disk_reserve`, so that the writes which give space back always find room:
//
//   all of it   new messages
//   3/4         parking messages only to look ahead in a backlog
//   1/2         whatever else needs more room than it frees
//   1/8         writes that free at least what they need
//   none        acknowledgements and erasures
class DiskBudget {
 public:
  // How long work that has found no room waits before it asks again.
  static constexpr Millis kRetryInterval = 1000;
  // For MessageReport.waiting_for.
  static constexpr const char* kWaitReason = "room on the broker's disk";

  DiskBudget(const Settings& settings, Effects& effects, Alarms& alarms)
      : settings_(settings), effects_(effects), alarms_(alarms) {}

  admin::NodeStatus::Disk level() const { return level_; }
  bool is_short() const { return level_ != admin::NodeStatus::OPEN; }
  // As of the last job at the store. Nothing if the store is not on a disk.
  std::optional<uint64_t> free_bytes() const { return free_bytes_; }

  bool AllowsNewMessage(uint64_t bytes) const { return Leaves(bytes, settings_.disk_reserve_bytes); }
  bool AllowsLookAhead(uint64_t bytes) const { return Leaves(bytes, settings_.disk_reserve_bytes / 4 * 3); }
  bool AllowsGrowth(uint64_t bytes) const { return Leaves(bytes, settings_.disk_reserve_bytes / 2); }
  bool AllowsRewrite(uint64_t bytes) const { return Leaves(bytes, settings_.disk_reserve_bytes / 8); }
  bool Allows(uint64_t added, uint64_t freed) const {
    return added <= freed ? AllowsRewrite(added) : AllowsGrowth(added);
  }

  // Raises an alarm, which ends when the disk has room again.
  void ReportWaiting();

  // The pending writes are on their way to the store.
  void OnCommitStarted() { committing_bytes_ += std::exchange(effects_.pending_bytes, 0); }
  // Returns whether the level has changed.
  bool OnStored(std::optional<uint64_t> free_bytes);

 private:
  bool Leaves(uint64_t bytes, uint64_t floor) const {
    return !free_bytes_ || *free_bytes_ >= floor + committing_bytes_ + effects_.pending_bytes + bytes;
  }

  const Settings& settings_;
  Effects& effects_;
  Alarms& alarms_;
  admin::NodeStatus::Disk level_ = admin::NodeStatus::OPEN;
  std::optional<uint64_t> free_bytes_;
  uint64_t committing_bytes_ = 0;
};

}  // namespace waybill::core
