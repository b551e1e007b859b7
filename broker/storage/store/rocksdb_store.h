#pragma once

#include <cstdint>
#include <memory>
#include <string>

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
// DATA_LOSS: committed changes are damaged. RESOURCE_EXHAUSTED, here and from Commit: the disk is full.
//
// The store suits keys whose first byte names their kind, and that mostly ascend within it.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDb(const std::string& folder,
                                                   const RocksDbOptions& options = {});

}  // namespace waybill::store
