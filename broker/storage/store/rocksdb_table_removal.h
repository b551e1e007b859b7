// Takes a damaged table out of a closed database, and keeps what is intact in it.
//
// The steps are ordered so that a crash between any two is harmless, and the removal is simply done again:
//   1. The intact records that nothing newer replaces are written anew, with markers for the newer keys that
//      lie in the lost ranges.
//   2. The lost ranges join the damage list.
//   3. The table leaves the manifest.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "broker/storage/store/damage_list.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/store.h"

namespace rocksdb {
struct Options;
class Status;
}  // namespace rocksdb

namespace waybill::store {

// Whether an error may come from a damaged, missing or unreadable table.
bool MayBeTableDamage(const rocksdb::Status& error);

// Reads all of the file.
absl::StatusOr<bool> IsTableIntact(const std::filesystem::path& file);

// The number of the table that `error` names, or else of any that is not intact. Nothing if there is neither.
absl::StatusOr<std::optional<uint64_t>> FindDamagedTable(const DataFolder& folder,
                                                         const rocksdb::Status& error);

// Returns the alarm to raise. If a newer table with some of the same keys is damaged too, this removes that
// one instead, since it must go first.
absl::StatusOr<Finding> RemoveDamagedTable(const DataFolder& folder, rocksdb::Options options,
                                           uint64_t number, DamageList& damage);

}  // namespace waybill::store
