// The file LAST_COMMIT says how far the write-ahead log must reach. Without it, a log that has been cut would
// look like one whose last write a power cut interrupted.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>

#include "absl/status/statusor.h"
#include "broker/storage/store/descriptor.h"

namespace waybill::store {

struct LastCommit {
  // RocksDB's number for the last change that was confirmed.
  uint64_t sequence = 0;
  // A write-ahead log with this number or a higher one exists.
  uint64_t log = 0;
  // Whether the store was closed with every commit in its tables, so that it needs no log.
  bool is_flushed = false;
};

// Nothing if the folder has no such file, as one from release 0.1 has not. DATA_LOSS if the file is damaged.
absl::StatusOr<std::optional<LastCommit>> ReadLastCommit(const std::filesystem::path& folder);

// Keeps the file up to date. A thread of its own syncs it once a second, so that no commit waits for a second
// fsync. After a power cut the file may thus be a second behind the log, but it is never ahead.
class LastCommitWriter {
 public:
  // Writes and syncs `first`.
  static absl::StatusOr<std::unique_ptr<LastCommitWriter>> Open(const std::filesystem::path& folder,
                                                                const LastCommit& first);
  explicit LastCommitWriter(Descriptor file);

  // Call this only after the commit is durable. A failure leaves an earlier commit in the file, which is
  // safe.
  bool Write(const LastCommit& commit);

 private:
  void SyncUntilStopped(const std::stop_token& stop);

  const Descriptor file_;
  std::atomic<bool> needs_sync_ = false;
  std::jthread sync_thread_;
};

}  // namespace waybill::store
