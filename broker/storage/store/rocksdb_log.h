// Reads and appends to files in RocksDB's log format, which its write-ahead logs and its manifest use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace waybill::store {

struct LogCondition {
  uint64_t file_bytes = 0;
  // Where the last intact record before any damage ends.
  uint64_t intact_bytes = 0;
  // Where the first fragment that fails its checksum starts.
  std::optional<uint64_t> damage_offset;
  // Whether an interrupted write of the last record explains the damage.
  bool is_torn_tail = false;
};

// Visits every intact record, also those that follow damage.
absl::StatusOr<LogCondition> ReadLog(const std::filesystem::path& path,
                                     absl::FunctionRef<void(std::string_view record)> visit);

// Creates the file if need be, and does not sync it.
absl::Status AppendToLog(const std::filesystem::path& path, std::string_view record);

}  // namespace waybill::store
