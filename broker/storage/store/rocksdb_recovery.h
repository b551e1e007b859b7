// Checks the write-ahead logs of a closed database before RocksDB replays them.
//
// None of RocksDB's recovery modes tells a torn write from damage. Even the strict one takes a damaged length
// in the last 32 KiB for the end of the log, and none notices that a log is missing.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/rocksdb_log.h"
#include "broker/storage/store/rocksdb_manifest.h"
#include "broker/storage/store/store.h"

namespace waybill::store {

struct LogReport {
  struct Log {
    std::filesystem::path path;
    LogCondition condition;
  };

  bool MayLackCommits() const { return !errors.empty() || std::ranges::any_of(findings, &Finding::is_alarm); }

  // Those that RocksDB will replay, the oldest first.
  std::vector<Log> logs;
  // Reasons not to open the store: a log is missing, or has lost commits that others follow.
  std::vector<std::string> errors;
  // What the store can open with: a dropped tail, or a log that ends before a confirmed commit.
  std::vector<Finding> findings;
};

// Changes nothing.
absl::StatusOr<LogReport> InspectLogs(const std::filesystem::path& folder, const Manifest& manifest);

// Syncs the logs, which a killed broker may not have done, and cuts off a last commit that is incomplete.
// DATA_LOSS, with nothing changed, if the manifest or the logs are damaged in any other way.
absl::StatusOr<std::vector<Finding>> PrepareLogsForReplay(const std::filesystem::path& folder);

}  // namespace waybill::store
