// The ranges of keys that damaged tables have lost, kept in the file DAMAGE.
//
// Older values of those keys may lie in other tables, and must not be served. So within a range, a key counts
// only if it has a marker, which says that it was written or erased later than the damaged table. Markers are
// ordinary records under a reserved prefix, and commit with their keys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/rocksdb_table.h"
#include "broker/storage/store/store.h"

namespace waybill::store {

// The store's own keys start with this. Its user's keys are lower.
inline constexpr std::string_view kReservedPrefix = "\xff\xff\xff\xff";

struct LostRange {
  bool operator==(const LostRange&) const = default;
  std::string MarkerKey(std::string_view key) const;

  // The number of the table that held the keys.
  uint64_t table = 0;
  KeyRange keys;
};

class DamageList {
 public:
  // Empty if the folder has no such file.
  static absl::StatusOr<DamageList> Read(const std::filesystem::path& folder);

  // Durably, and all at once.
  absl::Status Add(const std::vector<LostRange>& ranges);

  const std::vector<LostRange>& ranges() const { return ranges_; }

 private:
  std::filesystem::path path_;
  std::vector<LostRange> ranges_;
};

DamagedRange ToDamagedRange(const LostRange& range);

}  // namespace waybill::store
