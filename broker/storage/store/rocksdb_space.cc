#include "broker/storage/store/rocksdb_space.h"

#include <rocksdb/db.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace waybill::store {
namespace {

using Properties = rocksdb::DB::Properties;

// One round in this many also goes after tombstones that seem to free too little for the work.
constexpr uint64_t kThoroughEvery = 300;
// Other rounds rewrite at most this many entries for each tombstone.
constexpr uint64_t kEntriesPerTombstone = 4;
// They flush early for the sake of this part of a memtable's size.
constexpr uint64_t kFlushDivisor = 16;

}  // namespace

uint64_t RocksDbSpace::WorkingRoom() {
  ListTables();
  return Property(Properties::kCurSizeAllMemTables) + compaction_room_;
}

void RocksDbSpace::Reclaim(bool urgent) {
  const bool thorough = ++rounds_ % kThoroughEvery == 0 || urgent;
  // At this pace RocksDB flushes, and compacts level 0, often enough by itself.
  const bool busy = std::exchange(committed_bytes_, 0) >= memtable_bytes_ && !urgent;
  ListTables();
  FillMissingCounts();
  if (!busy && (thorough || IsFlushWorthwhile())) Flush();
  SinkTombstones(thorough, busy);
  // Releasing a snapshot is RocksDB's only cue to drop tombstones that have nothing beneath them.
  db_.ReleaseSnapshot(db_.GetSnapshot());
}

uint64_t RocksDbSpace::Property(const std::string& name) const {
  uint64_t value = 0;
  db_.GetIntProperty(name, &value);
  return value;
}

void RocksDbSpace::ListTables() {
  const uint64_t version = Property(Properties::kCurrentSuperVersionNumber);
  if (std::exchange(listed_version_, version) == version) return;
  std::vector<rocksdb::LiveFileMetaData> files;
  db_.GetLiveFilesMetaData(&files);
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
  compaction_room_ = std::max(upper_bytes, std::min(all_bytes, compaction_bytes_ + 2 * largest));
}

// RocksDB lists counts for only 20 of the tables that appear at once, as all do when it opens.
void RocksDbSpace::FillMissingCounts() {
  const auto unknown = [&](const Table& table) {
    return table.counts.entries == 0 && !counts_by_name_.contains(table.name);
  };
  rocksdb::TablePropertiesCollection all;
  if (std::ranges::any_of(tables_, unknown) && db_.GetPropertiesOfAllTables(&all).ok()) {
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

// A flush frees the log, and sends the memtable's tombstones on their way.
bool RocksDbSpace::IsFlushWorthwhile() const {
  const uint64_t tombstones = Property(Properties::kNumDeletesActiveMemTable);
  if (tombstones == 0) return false;
  uint64_t bytes = 0;
  uint64_t entries = 1;
  for (const Table& table : tables_) {
    bytes += table.bytes;
    entries += table.counts.entries;
  }
  const uint64_t gain = Property(Properties::kCurSizeActiveMemTable) + tombstones * (bytes / entries);
  return gain >= memtable_bytes_ / kFlushDivisor;
}

void RocksDbSpace::Flush() {
  // With flushes queueing up, one more would stall the next commit.
  if (Property(Properties::kNumImmutableMemTable) > 0) return;
  rocksdb::FlushOptions options;
  options.wait = false;
  options.allow_write_stall = true;
  // RocksDB keeps a failure, and the next commit reports it.
  db_.Flush(options).PermitUncheckedError();
}

uint64_t RocksDbSpace::EntriesBeneath(const Table& table) const {
  uint64_t entries = 0;
  for (const Table& other : tables_) {
    if (other.level > table.level && other.first_key <= table.last_key && table.first_key <= other.last_key) {
      entries += other.counts.entries;
    }
  }
  return entries;
}

// Table by table, since compacting a range of keys would also rewrite every backlog that lies within it.
void RocksDbSpace::SinkTombstones(bool thorough, bool busy) {
  for (const Table& table : tables_) {
    if (table.counts.tombstones == 0) continue;
    const bool worthwhile = table.level == 0 ? !busy
                                             : thorough || table.counts.tombstones * kEntriesPerTombstone >=
                                                               EntriesBeneath(table);
    if (!worthwhile) continue;
    const rocksdb::Slice key(table.first_key);
    db_.SuggestCompactRange(db_.DefaultColumnFamily(), &key, &key).PermitUncheckedError();
  }
}

}  // namespace waybill::store
