// RocksDB's manifest, which lists the tables of a database. The store reads it to check a folder before
// RocksDB changes anything there, and edits it because RocksDB has no call that removes a damaged table.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "broker/storage/store/data_folder.h"

namespace waybill::store {

struct TableInfo {
  std::string FileName() const;
  // Where both tables have a key, whether this one has the later version.
  bool IsNewerThan(const TableInfo& other) const {
    return level == 0 && other.level == 0 ? last_sequence > other.last_sequence : level < other.level;
  }

  uint64_t number = 0;
  uint64_t level = 0;
  uint64_t bytes = 0;
  std::string first_key;
  std::string last_key;
  uint64_t last_sequence = 0;
};

struct Manifest {
  // Whether `files` has a table that is newer than all listed ones. A crash can leave one.
  bool HasUnlistedTable(const NumberedFiles& files) const;

  std::filesystem::path path;
  // Write-ahead logs with a lower number hold nothing that the tables lack.
  uint64_t first_log = 0;
  // RocksDB numbers every change. This is the last one that has reached a table.
  uint64_t last_sequence = 0;
  // By number.
  std::map<uint64_t, TableInfo> tables;
};

// DATA_LOSS if the manifest is missing or damaged, or if the folder shows that it has lost its end.
absl::StatusOr<Manifest> ReadManifest(const std::filesystem::path& folder);

// Durably takes a table out of a database that is closed. The table's file stays.
absl::Status RemoveFromManifest(const Manifest& manifest, const TableInfo& table);

}  // namespace waybill::store
