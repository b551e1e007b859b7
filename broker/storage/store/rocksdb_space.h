#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/storage/store/spare_file.h"
#include "broker/storage/store/store.h"

namespace waybill::store {

class Database;
class TablePartitionerFactory;

// Manages the disk that RocksDB uses: it starts flushes, keeps the room that they and compactions need, and
// steers compactions to give back the space of erased values.
//
// An erasure is a small tombstone, and frees its value only when a compaction brings the two together.
// RocksDB compacts when levels grow, which they do not while a queue drains.
class RocksDbSpace {
 public:
  // `database` must outlive this object, and be open for all calls but MakeRoomToOpen().
  RocksDbSpace(const Database& database, std::shared_ptr<TablePartitionerFactory> partitioner,
               uint64_t disk_bytes);

  // Releases the spare file if the disk is full.
  void MakeRoomToOpen();
  // Allocates the spare file if the disk has room to spare.
  void AllocateSpare();

  // RESOURCE_EXHAUSTED if the batch would take room that the store needs to open again and to erase.
  absl::Status BeforeCommit(const Batch& batch);
  void AfterCommit();

  // The free room, less what flushing the memtables and the largest next compaction write before they free
  // any.
  uint64_t FreeBytes();

  // Starts background work that takes tombstones one level nearer to their values.
  void Reclaim(bool urgent);

  // Starts a flush, and with `wait` finishes it. False if the disk lacks the room, or the flush fails.
  bool Flush(bool wait);

 private:
  struct BatchSize {
    uint64_t total() const { return put_bytes + erasure_bytes; }

    uint64_t put_bytes = 0;
    uint64_t erasure_bytes = 0;
  };
  struct Counts {
    uint64_t entries = 0;
    uint64_t tombstones = 0;
  };
  struct Table {
    std::string name;
    int level = 0;
    uint64_t bytes = 0;
    std::string first_key;
    std::string last_key;
    Counts counts;
  };
  // The tables of one level that overlap a range of keys, and that range widened to their bounds.
  struct Overlap {
    std::string_view first_key;
    std::string_view last_key;
    Counts counts;
  };

  uint64_t Property(const std::string& name) const;
  uint64_t DiskFreeBytes() const;
  // Releases the spare file if the disk has less room than this. Returns whether it then has the room.
  bool MakeRoom(uint64_t bytes);
  bool Admit(const BatchSize& size);
  void WaitForBackgroundWork() const;
  uint64_t WorkingRoom();
  uint64_t FlushOutputBytes() const;

  void ListTables();
  void FillMissingCounts();
  void ReportBacklogEdges();
  uint64_t BytesFreedByFlush() const;
  Overlap TablesAt(int level, std::string_view first_key, std::string_view last_key) const;
  double RewritesPerTombstone(const Table& table) const;
  // Compacts the tombstones that rewrite at most this many values each.
  void CompactTombstones(double max_rewrites);
  void CompactLastLevel(bool thorough);

  const Database& database_;
  const std::shared_ptr<TablePartitionerFactory> partitioner_;
  const uint64_t memtable_bytes_;
  SpareFile spare_;
  // What has been committed although FreeBytes() had no room for it.
  uint64_t bytes_past_limit_ = 0;

  // A round is one call of Reclaim().
  uint64_t rounds_ = 0;
  uint64_t last_round_with_erasures_ = 0;
  uint64_t bytes_this_round_ = 0;

  // As of `listed_version_`: how often RocksDB had been opened, and its own number for its set of tables.
  std::vector<Table> tables_;
  uint64_t compaction_room_ = 0;
  std::pair<uint64_t, uint64_t> listed_version_;
  std::map<std::string, Counts> counts_by_name_;
};

}  // namespace waybill::store
