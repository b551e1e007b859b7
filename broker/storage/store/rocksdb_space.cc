#include "broker/storage/store/rocksdb_space.h"

#include <rocksdb/db.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <limits>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/store/rocksdb_coding.h"
#include "broker/storage/store/rocksdb_database.h"
#include "broker/storage/store/rocksdb_options.h"
#include "broker/storage/store/rocksdb_partitioner.h"

namespace waybill::store {
namespace {

using Properties = rocksdb::DB::Properties;

constexpr uint64_t kMaxSpareBytes = 12 << 20;
constexpr std::chrono::seconds kMaxWaitForRoom(5);
// Beside erasures, puts of up to this size count as the bookkeeping that acknowledgements need.
constexpr uint64_t kSmallBatchBytes = 64 << 10;
// More than a key takes in the log or a table, beyond its own bytes and its value's.
constexpr uint64_t kBytesPerKey = 32;
// A table whose entries are this large on average holds messages, and no index.
constexpr uint64_t kBacklogValueBytes = 512;

// Compacting a table that is partly erased rewrites the rest of it. While a queue drains that is wasted,
// since the rest is erased soon. So tombstones wait until each makes a compaction rewrite no more values than
// this.
constexpr double kRewritesWhileErasing = 0.1;
constexpr double kRewritesWhenIdleOrUrgent = 1;
constexpr double kAnyRewrites = std::numeric_limits<double>::infinity();
// The store is idle after this many rounds without an erasure.
constexpr uint64_t kIdleRounds = 3;
// One round in this many compacts all tombstones, whatever that rewrites.
constexpr uint64_t kThoroughEvery = 300;
constexpr uint64_t kThoroughEveryWhenUrgent = 10;

}  // namespace

RocksDbSpace::RocksDbSpace(const Database& database, std::shared_ptr<TablePartitionerFactory> partitioner,
                           uint64_t disk_bytes)
    : database_(database),
      partitioner_(std::move(partitioner)),
      memtable_bytes_(MemtableBytes(disk_bytes)),
      spare_(database.folder().path(), std::min(3 * memtable_bytes_, kMaxSpareBytes)) {}

void RocksDbSpace::MakeRoomToOpen() { MakeRoom(spare_.full_bytes()); }

void RocksDbSpace::AllocateSpare() {
  if (DiskFreeBytes() < WorkingRoom() + 2 * spare_.full_bytes()) return;
  spare_.Allocate();
  bytes_past_limit_ = 0;
}

absl::Status RocksDbSpace::BeforeCommit(const Batch& batch) {
  BatchSize size;
  for (const auto& [key, value] : batch) {
    (value ? size.put_bytes : size.erasure_bytes) += kBytesPerKey + key.size() + (value ? value->size() : 0);
  }
  bytes_this_round_ += size.total();
  if (size.erasure_bytes > 0) last_round_with_erasures_ = rounds_;
  if (Admit(size)) return absl::OkStatus();
  // A flush or a compaction holds both its input and its output until it ends.
  WaitForBackgroundWork();
  if (Admit(size)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the store in ", Quoted(database_.folder().path()),
                                                   ": No space left on device for a commit of ", size.total(),
                                                   " bytes"));
}

// As the disk fills, new data stops first, then the writes of a startup, and erasures last.
bool RocksDbSpace::Admit(const BatchSize& size) {
  const uint64_t bytes = size.total();
  const uint64_t spare = spare_.full_bytes();
  if (size.erasure_bytes > 0)
    return MakeRoom(size.put_bytes <= std::max(kSmallBatchBytes, size.erasure_bytes) ? bytes + spare / 8
                                                                                     : 2 * bytes + spare);
  // The batch takes room in the log, and again in a table.
  if (FreeBytes() >= 2 * bytes) return true;
  if (bytes_past_limit_ + bytes > spare / 8 || !MakeRoom(bytes + spare / 2)) return false;
  bytes_past_limit_ += bytes;
  return true;
}

void RocksDbSpace::WaitForBackgroundWork() const {
  const auto deadline = std::chrono::steady_clock::now() + kMaxWaitForRoom;
  while (Property(Properties::kNumRunningCompactions) + Property(Properties::kNumRunningFlushes) > 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void RocksDbSpace::AfterCommit() {
  if (Property(Properties::kCurSizeActiveMemTable) >= memtable_bytes_) Flush(/*wait=*/false);
}

uint64_t RocksDbSpace::FreeBytes() {
  const uint64_t free = DiskFreeBytes();
  // The room that a released spare file has left is not for new data.
  const uint64_t kept =
      WorkingRoom() + spare_.full_bytes() - std::min(spare_.full_bytes(), spare_.held_bytes());
  return free - std::min(free, kept);
}

void RocksDbSpace::Reclaim(bool urgent) {
  const bool idle = ++rounds_ > last_round_with_erasures_ + kIdleRounds;
  const bool thorough =
      urgent ? idle || rounds_ % kThoroughEveryWhenUrgent == 0 : rounds_ % kThoroughEvery == 0;
  // At this pace full memtables are flushed often enough.
  const bool busy = std::exchange(bytes_this_round_, 0) >= memtable_bytes_;
  AllocateSpare();
  if (urgent) MakeRoom(WorkingRoom());
  ListTables();
  FillMissingCounts();
  // Each flush also rewrites level 1, so it waits for a good gain while erasures keep coming.
  const bool worth_flushing =
      !busy && BytesFreedByFlush() >= (idle ? memtable_bytes_ / 16 : 2 * memtable_bytes_);
  // With flushes queueing up, one more would stall the next commit.
  if ((thorough || urgent || worth_flushing) && Property(Properties::kNumImmutableMemTable) == 0)
    Flush(/*wait=*/false);
  CompactTombstones(thorough         ? kAnyRewrites
                    : idle || urgent ? kRewritesWhenIdleOrUrgent
                                     : kRewritesWhileErasing);
  CompactLastLevel(thorough);
}

bool RocksDbSpace::Flush(bool wait) {
  const uint64_t margin = spare_.full_bytes() / 8;
  if (!MakeRoom(Property(Properties::kCurSizeAllMemTables) + margin) &&
      !MakeRoom(FlushOutputBytes() + margin))
    return false;
  // The compaction that follows this flush needs them.
  ListTables();
  ReportBacklogEdges();
  rocksdb::FlushOptions options;
  options.wait = wait;
  options.allow_write_stall = true;
  return database_.db()->Flush(options).ok();
}

uint64_t RocksDbSpace::Property(const std::string& name) const {
  uint64_t value = 0;
  database_.db()->GetIntProperty(name, &value);
  return value;
}

uint64_t RocksDbSpace::DiskFreeBytes() const { return database_.folder().DiskSpace().free_bytes; }

bool RocksDbSpace::MakeRoom(uint64_t bytes) {
  if (DiskFreeBytes() >= bytes) return true;
  spare_.Release();
  return DiskFreeBytes() >= bytes;
}

uint64_t RocksDbSpace::WorkingRoom() {
  ListTables();
  return Property(Properties::kCurSizeAllMemTables) + compaction_room_;
}

// Slower than the memtables' size, but it leaves out the values that have been erased.
uint64_t RocksDbSpace::FlushOutputBytes() const {
  uint64_t bytes = Property(Properties::kNumDeletesActiveMemTable) * 2 * kBytesPerKey;
  rocksdb::ReadOptions options;
  options.read_tier = rocksdb::kMemtableTier;
  const std::unique_ptr<rocksdb::Iterator> entry(database_.db()->NewIterator(options));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    bytes += kBytesPerKey + entry->key().size() + entry->value().size();
  }
  return bytes;
}

void RocksDbSpace::ListTables() {
  const std::pair version(database_.times_opened(), Property(Properties::kCurrentSuperVersionNumber));
  if (std::exchange(listed_version_, version) == version) return;
  std::vector<rocksdb::LiveFileMetaData> files;
  database_.db()->GetLiveFilesMetaData(&files);
  tables_.clear();
  uint64_t upper_bytes = 0;
  uint64_t all_bytes = 0;
  uint64_t largest = 0;
  for (rocksdb::LiveFileMetaData& file : files) {
    all_bytes += file.size;
    largest = std::max<uint64_t>(largest, file.size);
    if (file.level <= 1) upper_bytes += file.size;
    tables_.push_back({.name = std::move(file.relative_filename),
                       .level = file.level,
                       .bytes = file.size,
                       .first_key = std::move(file.smallestkey),
                       .last_key = std::move(file.largestkey),
                       .counts = {.entries = file.num_entries, .tombstones = file.num_deletions}});
  }
  // Levels 0 and 1 are merged whole. Deeper compactions are capped, but for a table on either level
  // that a large value has swollen.
  const uint64_t cap = database_.db()->GetOptions().max_compaction_bytes;
  compaction_room_ = std::max(upper_bytes, std::min(all_bytes, cap + 2 * largest));
}

// RocksDB lists counts for only 20 of the tables that appear at once, as all do when it opens.
void RocksDbSpace::FillMissingCounts() {
  const auto unknown = [&](const Table& table) {
    return table.counts.entries == 0 && !counts_by_name_.contains(table.name);
  };
  rocksdb::TablePropertiesCollection all;
  if (std::ranges::any_of(tables_, unknown) && database_.db()->GetPropertiesOfAllTables(&all).ok()) {
    counts_by_name_.clear();
    for (const auto& [path, table] : all) {
      counts_by_name_[std::filesystem::path(path).filename()] = {table->num_entries, table->num_deletions};
    }
  }
  for (Table& table : tables_) {
    if (const auto found = counts_by_name_.find(table.name); found != counts_by_name_.end()) {
      table.counts = found->second;
    }
  }
}

void RocksDbSpace::ReportBacklogEdges() {
  std::vector<TablePartitionerFactory::Edge> edges;
  for (const Table& table : tables_) {
    if (table.bytes < memtable_bytes_ / 16 || table.bytes < table.counts.entries * kBacklogValueBytes)
      continue;
    edges.push_back({.key = table.first_key, .level = table.level});
    edges.push_back({.key = KeyAfter(table.last_key), .level = table.level});
  }
  partitioner_->SetEdges(std::move(edges));
}

// An estimate: the log, and an average value for each tombstone in the memtable.
uint64_t RocksDbSpace::BytesFreedByFlush() const {
  const uint64_t tombstones = Property(Properties::kNumDeletesActiveMemTable);
  if (tombstones == 0) return 0;
  uint64_t bytes = 0;
  uint64_t entries = 1;
  for (const Table& table : tables_) {
    bytes += table.bytes;
    entries += table.counts.entries;
  }
  return Property(Properties::kCurSizeActiveMemTable) + tombstones * (bytes / entries);
}

RocksDbSpace::Overlap RocksDbSpace::TablesAt(int level, std::string_view first_key,
                                             std::string_view last_key) const {
  Overlap overlap{.first_key = first_key, .last_key = last_key, .counts = {}};
  for (const Table& table : tables_) {
    if (table.level != level || table.last_key < first_key || last_key < table.first_key) continue;
    overlap.first_key = std::min<std::string_view>(overlap.first_key, table.first_key);
    overlap.last_key = std::max<std::string_view>(overlap.last_key, table.last_key);
    overlap.counts.entries += table.counts.entries;
    overlap.counts.tombstones += table.counts.tombstones;
  }
  return overlap;
}

// A compaction also rewrites the overlapping tables of the next level, and the tables of this level that
// overlap those.
double RocksDbSpace::RewritesPerTombstone(const Table& table) const {
  const Overlap beneath = TablesAt(table.level + 1, table.first_key, table.last_key);
  const auto values = static_cast<double>(beneath.counts.entries - beneath.counts.tombstones);
  const auto tombstones =
      static_cast<double>(TablesAt(table.level, beneath.first_key, beneath.last_key).counts.tombstones);
  return (values - tombstones) / tombstones;
}

// Table by table, since compacting a range of keys would also rewrite every backlog that lies within it.
void RocksDbSpace::CompactTombstones(double max_rewrites) {
  rocksdb::DB& db = *database_.db();
  for (const Table& table : tables_) {
    if (table.counts.tombstones == 0 || (table.level > 0 && RewritesPerTombstone(table) > max_rewrites))
      continue;
    const rocksdb::Slice key(table.first_key);
    db.SuggestCompactRange(db.DefaultColumnFamily(), &key, &key).PermitUncheckedError();
  }
}

// Releasing a snapshot is the only way to make RocksDB compact its last level. It then rewrites every table
// there that it has not rewritten before, a backlog too, so this waits until the tombstones there are worth
// that.
void RocksDbSpace::CompactLastLevel(bool thorough) {
  if (tables_.empty()) return;
  const int last_level = std::ranges::max(tables_, {}, &Table::level).level;
  uint64_t all_bytes = 0;
  uint64_t bytes_with_tombstones = 0;
  for (const Table& table : tables_) {
    all_bytes += table.bytes;
    if (table.level == last_level && table.counts.tombstones > 0) bytes_with_tombstones += table.bytes;
  }
  if (bytes_with_tombstones > (thorough ? 0 : all_bytes / 4))
    database_.db()->ReleaseSnapshot(database_.db()->GetSnapshot());
}

}  // namespace waybill::store
