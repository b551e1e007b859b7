#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rocksdb {
class DB;
}  // namespace rocksdb

namespace waybill::store {

// Knows how much of the disk RocksDB still needs, and steers it to give back what erased values hold.
//
// An erasure is a small tombstone, and frees its value only when a compaction brings the two together.
// RocksDB compacts when levels grow, which they do not while a queue drains.
class RocksDbSpace {
 public:
  // `db` must outlive this object.
  RocksDbSpace(rocksdb::DB& db, uint64_t memtable_bytes, uint64_t compaction_bytes)
      : db_(db), memtable_bytes_(memtable_bytes), compaction_bytes_(compaction_bytes) {}

  void OnCommit(uint64_t bytes) { committed_bytes_ += bytes; }

  // What flushing the memtables and the largest next compaction write before they free anything.
  uint64_t WorkingRoom();

  // Starts background work that takes tombstones one level nearer to their values.
  void Reclaim(bool urgent);

 private:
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

  uint64_t Property(const std::string& name) const;
  void ListTables();
  void FillMissingCounts();
  bool IsFlushWorthwhile() const;
  void Flush();
  uint64_t EntriesBeneath(const Table& table) const;
  void SinkTombstones(bool thorough, bool busy);

  rocksdb::DB& db_;
  const uint64_t memtable_bytes_;
  const uint64_t compaction_bytes_;

  uint64_t rounds_ = 0;
  // Since the last round.
  uint64_t committed_bytes_ = 0;

  // As of RocksDB's version `listed_version_`.
  std::vector<Table> tables_;
  uint64_t compaction_room_ = 0;
  uint64_t listed_version_ = 0;
  std::map<std::string, Counts> counts_by_name_;
};

}  // namespace waybill::store
