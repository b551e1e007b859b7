#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/damage_list.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/store.h"
#include "broker/storage/store/sync_thread.h"

namespace waybill::store {

// A RocksDB database that outlives damage to its tables. When a read, a write or a compaction meets a damaged
// table, this closes RocksDB, removes the table, opens RocksDB again and carries on. It hides the keys that
// are lost. For one thread at a time, except for ReleaseSnapshot().
class Database {
 public:
  using SnapshotId = uint64_t;
  static constexpr SnapshotId kLatest = 0;

  // Salvage has checked the logs itself, and goes on in spite of gaps in them.
  enum class Mode : uint8_t { kNormal, kSalvage };

  Database(DataFolder folder, rocksdb::Options options, DamageList damage, Mode mode = Mode::kNormal);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() { Close(); }

  // Opens RocksDB, or closes and opens it, which ends all snapshots. After a failure every call gives that
  // error.
  absl::Status Open();

  absl::StatusOr<std::optional<std::string>> Get(SnapshotId snapshot, std::string_view key);
  absl::Status Scan(SnapshotId snapshot, std::string_view begin, std::string_view end, Reader::Visitor visit);
  absl::Status Write(const Batch& batch, bool sync = true);
  // Syncs the log on another thread while it calls `meanwhile`, which may read. That thread calls `on_synced`
  // unless it fails.
  absl::Status SyncWhile(absl::FunctionRef<void()> on_synced, absl::FunctionRef<void()> meanwhile);

  absl::StatusOr<SnapshotId> TakeSnapshot();
  void ReleaseSnapshot(SnapshotId snapshot);

  // RocksDB stops flushing and compacting once either has failed. This starts them again if the cause was a
  // damaged table or a full disk.
  absl::Status RecoverFromBackgroundError();

  std::vector<DamagedRange> Damage() const;
  // False lets reads see the older values within the damaged ranges.
  void SetHidesLostKeys(bool hides) { hides_lost_keys_ = hides; }

  void AddFinding(Finding finding) { findings_.push_back(std::move(finding)); }
  std::vector<Finding> TakeFindings() { return std::exchange(findings_, {}); }

  const DataFolder& folder() const { return folder_; }
  // Null after a failed Open(). Any other call may replace it.
  rocksdb::DB* db() const { return db_.get(); }
  const absl::Status& open_status() const { return open_status_; }
  uint64_t times_opened() const { return times_opened_; }

 private:
  class ErrorListener;

  void Close();
  absl::Status OpenAndRemoveDamagedTables();
  absl::Status RemoveTableThatCaused(const rocksdb::Status& error);
  absl::Status RecoverFromDamage(const rocksdb::Status& error);
  // Runs `operation` until it meets no more damaged tables.
  absl::Status RetryOnDamage(absl::FunctionRef<rocksdb::Status()> operation);

  rocksdb::Status ReadOptionsFor(SnapshotId snapshot, rocksdb::ReadOptions& options);
  // Moves `key` forward to the first key that no damaged range hides.
  rocksdb::Status SkipHiddenKeys(const rocksdb::ReadOptions& options, std::string& key) const;
  // Advances `next_key` as it goes, to `end` once the scan is over. Returns early at hidden keys, and if the
  // visitor has made RocksDB close.
  rocksdb::Status ScanFrom(rocksdb::ReadOptions options, std::string& next_key, std::string_view end,
                           Reader::Visitor visit);

  // First, so that the folder stays locked until RocksDB has closed.
  const DataFolder folder_;
  const Mode mode_;
  const std::shared_ptr<ErrorListener> listener_;
  rocksdb::Options options_;
  DamageList damage_;
  bool hides_lost_keys_ = true;
  std::vector<Finding> findings_;

  std::unique_ptr<rocksdb::DB> db_;
  SyncThread sync_thread_;
  absl::Status open_status_;
  uint64_t times_opened_ = 0;
  // Those of the scans under way. A visitor's own read may close RocksDB, which must destroy them first.
  std::list<std::unique_ptr<rocksdb::Iterator>> iterators_;

  std::mutex snapshots_mutex_;
  // Guarded by `snapshots_mutex_`. While it has an entry, `db_` does not change.
  std::map<SnapshotId, const rocksdb::Snapshot*> snapshots_;
  SnapshotId last_snapshot_ = kLatest;
};

}  // namespace waybill::store
