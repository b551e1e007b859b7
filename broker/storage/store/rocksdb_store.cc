#include "broker/storage/store/rocksdb_store.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_log.h"
#include "broker/storage/store/rocksdb_open.h"
#include "broker/storage/store/rocksdb_space.h"

namespace waybill::store {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

absl::Status ToStatus(const rocksdb::Status& status, const DataFolder& folder) {
  if (status.ok()) return absl::OkStatus();
  const std::string message =
      absl::StrCat("the store in \"", folder.path().string(), "\": ", status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(message);
  if (status.IsCorruption()) return absl::DataLossError(message);
  return status.IsIOError() ? absl::UnavailableError(message) : absl::InternalError(message);
}

rocksdb::BlockBasedTableOptions TableOptions() {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;
  table.block_size = 16 * kKiB;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters are paged through the cache, so memory does not grow with the backlog.
  table.block_cache = rocksdb::NewLRUCache(16 * kMiB, /*num_shard_bits=*/1);
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  return table;
}

// Most values are erased while in a memtable, and never reach a table. The memtables' size bounds
// RocksDB's memory, the log to replay at a start, and the disk that is needed to give space back.
void SizeForDisk(uint64_t disk_bytes, rocksdb::Options& options) {
  const uint64_t memtable = std::clamp(disk_bytes / 64, 256 * kKiB, 24 * kMiB);
  options.write_buffer_size = memtable;
  options.max_write_buffer_number = 3;
  options.arena_block_size = memtable / 32;
  options.target_file_size_base = memtable / 2;
  options.max_compaction_bytes = memtable * 4;
  // A flushed table spans every kind of key, so merging it rewrites all of level 1. Kept small, that level
  // only splits tables by kind, and those with ascending keys then sink further without being rewritten.
  options.max_bytes_for_level_base = memtable / 8;
  options.level_compaction_dynamic_level_bytes = false;
  options.level0_file_num_compaction_trigger = 8;
  options.sst_partitioner_factory = rocksdb::NewSstPartitionerFixedPrefixFactory(1);
  options.max_manifest_file_size = memtable / 4;
  // Preallocating a log would take a memtable's worth of the reserve in one step.
  options.allow_fallocate = false;
}

// RocksDB's own info log aborts the process at the first line after a failed write, as on a full disk.
// Failures reach the broker as statuses without it.
class NoInfoLog final : public rocksdb::Logger {
 public:
  NoInfoLog() : Logger(rocksdb::HEADER_LEVEL) {}

  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options QueueOptions(uint64_t disk_bytes) {
  rocksdb::Options options;
  SizeForDisk(disk_bytes, options);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(TableOptions()));
  options.compression = rocksdb::kNoCompression;
  // The default mode drops all that follows a damaged record, and says nothing.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // So that the store opens on a disk that is all but full.
  options.avoid_flush_during_recovery = true;
  options.allow_concurrent_memtable_write = false;
  // Tables are written back as they grow. All at once, they would hold up the log's fsync.
  options.bytes_per_sync = kMiB;
  // Leaves most of the usual 1,024 descriptors to connections.
  options.max_open_files = 256;
  options.info_log = std::make_shared<NoInfoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

// A little more than the batch takes in RocksDB's encoding, so that its buffer never has to grow.
size_t EncodedSize(const Batch& batch) {
  constexpr size_t kFramingBytes = 12;
  size_t bytes = kFramingBytes;
  for (const auto& [key, value] : batch) bytes += kFramingBytes + key.size() + (value ? value->size() : 0);
  return bytes;
}

// An open database, which a store shares with its snapshots.
struct Database {
  absl::StatusOr<std::optional<std::string>> Get(const rocksdb::Snapshot* as_of, std::string_view key) const {
    rocksdb::ReadOptions options;
    options.snapshot = as_of;
    std::string value;
    const rocksdb::Status status = db->Get(options, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    if (!status.ok()) return ToStatus(status, folder);
    return value;
  }

  absl::Status Scan(const rocksdb::Snapshot* as_of, std::string_view begin, std::string_view end,
                    Reader::Visitor visit) const {
    if (begin >= end) return absl::OkStatus();
    const rocksdb::Slice bound(end);
    rocksdb::ReadOptions options;
    options.snapshot = as_of;
    // Without the bound, the last step would walk all the tombstones that follow the range.
    options.iterate_upper_bound = &bound;
    // A backlog is read once, and must not push the indexes out.
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> entry(db->NewIterator(options));
    for (entry->Seek(begin); entry->Valid(); entry->Next()) {
      if (!visit(entry->key().ToStringView(), entry->value().ToStringView())) break;
    }
    return ToStatus(entry->status(), folder);
  }

  // First, so that the folder is held until the database has closed.
  DataFolder folder;
  std::unique_ptr<rocksdb::DB> db;
};

class RocksDbSnapshot final : public Reader {
 public:
  explicit RocksDbSnapshot(std::shared_ptr<const Database> database) : database_(std::move(database)) {}
  RocksDbSnapshot(const RocksDbSnapshot&) = delete;
  RocksDbSnapshot& operator=(const RocksDbSnapshot&) = delete;
  ~RocksDbSnapshot() override { database_->db->ReleaseSnapshot(as_of_); }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    return database_->Get(as_of_, key);
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return database_->Scan(as_of_, begin, end, visit);
  }

 private:
  const std::shared_ptr<const Database> database_;
  const rocksdb::Snapshot* const as_of_ = database_->db->GetSnapshot();
};

class RocksDbStore final : public Store {
 public:
  RocksDbStore(DataFolder folder, std::unique_ptr<rocksdb::DB> db, const rocksdb::Options& options)
      : database_(std::make_shared<Database>(Database{std::move(folder), std::move(db)})),
        space_(*database_->db, options.write_buffer_size, options.max_compaction_bytes) {}

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    return database_->Get(nullptr, key);
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return database_->Scan(nullptr, begin, end, visit);
  }
  absl::StatusOr<std::unique_ptr<Reader>> Snapshot() const override {
    return std::make_unique<RocksDbSnapshot>(database_);
  }

  absl::Status Commit(const Batch& batch) override {
    if (batch.empty()) return absl::OkStatus();
    rocksdb::WriteBatch changes(EncodedSize(batch));
    for (const auto& [key, value] : batch) {
      const rocksdb::Status added = value ? changes.Put(key, *value) : changes.Delete(key);
      if (!added.ok()) return ToStatus(added, database_->folder);
    }
    space_.OnCommit(changes.GetDataSize());
    rocksdb::WriteOptions options;
    options.sync = true;
    return ToStatus(database_->db->Write(options, &changes), database_->folder);
  }

  std::optional<uint64_t> FreeBytes() override {
    const uint64_t free = database_->folder.Measure().free_bytes;
    return free - std::min(free, space_.WorkingRoom());
  }

  void Reclaim(bool urgent) override { space_.Reclaim(urgent); }

 private:
  const std::shared_ptr<Database> database_;
  RocksDbSpace space_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDb(const std::string& folder, const RocksDbOptions& options) {
  absl::StatusOr<DataFolder> claimed = DataFolder::Claim(folder);
  if (!claimed.ok()) return claimed.status();
  std::vector<std::filesystem::path> logs = claimed->Found(".log");
  // The newest first. Their names are numbers, which outgrow their padding.
  std::ranges::sort(logs, std::greater(),
                    [](const auto& log) { return std::pair(log.native().size(), log.native()); });
  bool has_last_commit = true;
  for (const std::filesystem::path& log : logs) {
    if (absl::Status settled = SettleLog(log, has_last_commit); !settled.ok()) return settled;
    std::error_code unreadable;
    has_last_commit &= std::filesystem::file_size(log, unreadable) == 0;
  }

  rocksdb::Options tuned =
      QueueOptions(options.disk_bytes != 0 ? options.disk_bytes : claimed->Measure().total_bytes);
  if (options.env != nullptr) tuned.env = options.env;
  // Starting afresh beside data that has lost its manifest would delete that data.
  tuned.create_if_missing = logs.empty() && claimed->Found(".sst").empty();

  std::unique_ptr<rocksdb::DB> db;
  if (const rocksdb::Status status = OpenDatabase(tuned, folder, db); !status.ok()) {
    return ToStatus(status, *claimed);
  }
  return std::make_unique<RocksDbStore>(*std::move(claimed), std::move(db), tuned);
}

}  // namespace waybill::store
