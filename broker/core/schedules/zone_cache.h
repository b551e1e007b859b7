#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"

namespace waybill::core {

// The time zones that schedules use. Their files are read on the store's thread, like all else.
class ZoneCache final : public Task {
 public:
  ZoneCache(Scheduler& scheduler, Effects& effects) : Task(scheduler), effects_(effects) {}

  // Nothing while the zone is being read; Effects::AfterReads() waits for that. It starts the read if needed.
  std::optional<absl::StatusOr<absl::TimeZone>> Find(const std::string& name);
  // Has the zones that could not be read tried again, when they are next needed.
  void ForgetFailures();

 private:
  Effects& effects_;
  std::map<std::string, std::optional<absl::StatusOr<absl::TimeZone>>> zones_;
};

}  // namespace waybill::core
