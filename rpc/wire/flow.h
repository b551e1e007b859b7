// Rates and priorities as people type them, and the checks of an application's limits.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/call_options.h"

namespace waybill::wire {

// "5/s", "100/m", "0.5/second", "1000/day" or "30/10s". Gives the time between two starts.
absl::StatusOr<absl::Duration> ParseRate(std::string_view text);
absl::Status CheckRate(std::string_view text);

// "low", "normal", "high" or "urgent", in any case.
absl::StatusOr<waybill::Priority> ParsePriority(std::string_view text);
// For a value of either Priority type. One outside their range counts as the nearest.
std::string_view PriorityName(int priority);

absl::StatusOr<int> ParseTenantWeight(std::string_view text);

// For an admin::ApplicationSettings or an admin::MethodSettings.
template <typename Settings>
absl::Status CheckLimits(const Settings& settings) {
  absl::Status status;
  if (!settings.rate().empty()) status.Update(CheckRate(settings.rate()));
  if (!settings.rate_per_tenant().empty()) status.Update(CheckRate(settings.rate_per_tenant()));
  return status;
}

}  // namespace waybill::wire
