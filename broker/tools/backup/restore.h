#pragma once

#include <filesystem>

#include "broker/storage/store/store.h"
#include "broker/tools/backup/archive.h"

namespace waybill::backup {

// A restore leaves this key, with an empty value. A broker that finds it raises an alarm, and erases it.
inline constexpr const char* kRestoredKey = "T";

// Reads all of a backup, and tells whether this release could restore it.
absl::StatusOr<Summary> Verify(const std::filesystem::path& folder);

// Fills a store that is empty, or holds only what an unfinished restore has left. No broker starts on it
// before the last commit, which also writes kRestoredKey. Verify() first, to leave the store untouched if the
// backup is bad.
absl::StatusOr<Summary> Restore(const std::filesystem::path& folder, store::Store& store);

}  // namespace waybill::backup
