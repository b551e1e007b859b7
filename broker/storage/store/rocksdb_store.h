#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/store.h"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace waybill::store {

struct RocksDbOptions {
  // For tests: what RocksDB reaches its files through. It must outlive the store.
  rocksdb::Env* env = nullptr;
  // The size that memtables and files are scaled to. Zero: that of the folder's file system.
  uint64_t disk_bytes = 0;
};

// Opens the store in `folder`, or creates it if the folder is new or empty.
// FAILED_PRECONDITION: another broker has the folder open, or it holds somebody else's files.
// DATA_LOSS: the manifest or a write-ahead log is missing or damaged. A damaged table is set aside instead.
// RESOURCE_EXHAUSTED, here and from Commit: the disk is full.
//
// The store suits keys whose first byte names their kind, and that mostly ascend within it. Keys that start
// with four 0xff bytes are reserved. A snapshot ends, and its reads fail, when the store sets a table aside.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDb(const std::string& folder,
                                                   const RocksDbOptions& options = {});

struct SalvageOptions {
  // Within the damaged ranges, gives the older values that other tables hold. They may have been replaced or
  // erased since. Without this, a missing table can hide most of a store.
  bool include_older_values = false;
};

struct Salvage {
  // Its Damage() is complete from the start. It keeps the folder locked.
  std::unique_ptr<Reader> reader;
  // An alarm that comes with no damaged range, as for a log, means that any key may lack its last changes.
  std::vector<Finding> findings;
};

// Gives all that is readable in a folder, also in one that OpenRocksDb() refuses, and changes nothing in it.
// This reads every table, and needs room in the temporary folder for the logs and for the damaged tables.
absl::StatusOr<Salvage> OpenRocksDbForSalvage(const std::string& folder, const SalvageOptions& options = {});

}  // namespace waybill::store
