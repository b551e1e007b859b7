#include "broker/core/schedules/zone_cache.h"

#include "broker/calendar/zones.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

std::optional<absl::StatusOr<absl::TimeZone>> ZoneCache::Find(const std::string& name) {
  if (name.empty()) return absl::StatusOr<absl::TimeZone>(absl::UTCTimeZone());
  const auto [entry, is_new] = zones_.try_emplace(name);
  if (is_new) {
    effects_.ReadThen(
        lifetime(), [name](records::Reader& /*reader*/) { return calendar::LoadZone(name); },
        [this, name](const absl::StatusOr<absl::TimeZone>& zone) { zones_[name].emplace(zone); });
  }
  return entry->second;
}

void ZoneCache::ForgetFailures() {
  std::erase_if(zones_, [](const auto& entry) { return entry.second && !entry.second->ok(); });
}

}  // namespace waybill::core
