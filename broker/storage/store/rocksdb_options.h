#pragma once

#include <rocksdb/options.h>

#include <cstdint>
#include <filesystem>

#include "absl/status/status.h"

namespace waybill::store {

// The size at which a memtable is flushed. Most values are erased while in a memtable, and never reach a
// table. This size bounds RocksDB's memory, the log to replay at a start, and the disk that is needed to give
// space back.
uint64_t MemtableBytes(uint64_t disk_bytes);

// Options for queues on a disk of this size. RocksDB never starts a flush under them: RocksDbSpace does.
rocksdb::Options OptionsForQueues(uint64_t disk_bytes);

absl::Status ToStatus(const rocksdb::Status& status, const std::filesystem::path& folder);

}  // namespace waybill::store
