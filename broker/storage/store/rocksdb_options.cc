#include "broker/storage/store/rocksdb_options.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/flush_block_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/table_properties.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_table.h"

namespace waybill::store {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

constexpr uint64_t kTableBlockBytes = 16 * kKiB;

// Damage loses a whole block. So a block has keys of one kind only, and a large value has a block of its own.
class BlockPolicy final : public rocksdb::FlushBlockPolicy {
 public:
  // Returns whether this entry starts a new block.
  bool Update(const rocksdb::Slice& key, const rocksdb::Slice& value) override {
    const uint64_t size = key.size() + value.size();
    const bool starts_block = bytes_ > 0 && (key[0] != kind_ || bytes_ + size > kTableBlockBytes);
    bytes_ = starts_block ? size : bytes_ + size;
    kind_ = key[0];
    return starts_block;
  }

 private:
  uint64_t bytes_ = 0;
  char kind_ = 0;
};

class BlockPolicyFactory final : public rocksdb::FlushBlockPolicyFactory {
 public:
  const char* Name() const override { return "WaybillBlockPolicy"; }
  rocksdb::FlushBlockPolicy* NewFlushBlockPolicy(const rocksdb::BlockBasedTableOptions& /*options*/,
                                                 const rocksdb::BlockBuilder& /*block*/) const override {
    return new BlockPolicy;  // RocksDB owns it.
  }
};

// Notes in each table that BlockPolicy has shaped it, which is not so for those of release 0.1.
class PolicyNote final : public rocksdb::TablePropertiesCollector {
 public:
  const char* Name() const override { return "WaybillPolicyNote"; }
  rocksdb::Status AddUserKey(const rocksdb::Slice& /*key*/, const rocksdb::Slice& /*value*/,
                             rocksdb::EntryType /*type*/, rocksdb::SequenceNumber /*sequence*/,
                             uint64_t /*file_size*/) override {
    return rocksdb::Status::OK();
  }
  rocksdb::Status Finish(rocksdb::UserCollectedProperties* properties) override {
    properties->emplace(kOneKindPerBlockProperty, "1");
    return rocksdb::Status::OK();
  }
  rocksdb::UserCollectedProperties GetReadableProperties() const override { return {}; }
};

class PolicyNoteFactory final : public rocksdb::TablePropertiesCollectorFactory {
 public:
  const char* Name() const override { return "WaybillPolicyNote"; }
  rocksdb::TablePropertiesCollector* CreateTablePropertiesCollector(Context /*context*/) override {
    return new PolicyNote;  // RocksDB owns it.
  }
};

rocksdb::BlockBasedTableOptions TableOptions() {
  rocksdb::BlockBasedTableOptions table;
  // ReadTable() depends on these two, and on there being no compression.
  table.format_version = 5;
  table.checksum = rocksdb::kXXH3;
  // The index then has each block's last key, which narrows the range that a damaged block loses.
  table.index_shortening = rocksdb::BlockBasedTableOptions::IndexShorteningMode::kNoShortening;
  table.block_size = kTableBlockBytes;
  table.flush_block_policy_factory = std::make_shared<BlockPolicyFactory>();
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters are paged through the cache, so memory does not grow with the backlog.
  table.block_cache = rocksdb::NewLRUCache(16 * kMiB, /*num_shard_bits=*/1);
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  return table;
}

void SetSizes(uint64_t memtable, rocksdb::Options& options) {
  // Never reached. RocksDB would start a flush whether or not the disk has room, even while it opens.
  options.write_buffer_size = 4095 * kMiB;
  options.max_write_buffer_number = 3;
  // Most lookups are for a new idempotency key, and this filter spares them a search of the memtable.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio =
      static_cast<double>(memtable) / 64 / static_cast<double>(options.write_buffer_size);
  options.arena_block_size = memtable / 32;
  // Small, since a compaction may rewrite the table at the head of each queue that drains.
  options.target_file_size_base = memtable / 8;
  options.max_compaction_bytes = memtable * 4;
  // A flushed table spans every kind of key, so merging it rewrites all of level 1. Kept small, that level
  // only splits tables by kind, and those with ascending keys then move down without being rewritten.
  options.max_bytes_for_level_base = memtable / 8;
  options.level_compaction_dynamic_level_bytes = false;
  options.level0_file_num_compaction_trigger = 8;
  options.max_manifest_file_size = memtable / 4;
  // Preallocating a log would take much of the reserve in one step.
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

}  // namespace

uint64_t MemtableBytes(uint64_t disk_bytes) { return std::clamp(disk_bytes / 64, 256 * kKiB, 24 * kMiB); }

rocksdb::Options OptionsForQueues(uint64_t disk_bytes) {
  rocksdb::Options options;
  SetSizes(MemtableBytes(disk_bytes), options);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(TableOptions()));
  options.table_properties_collector_factories.push_back(std::make_shared<PolicyNoteFactory>());
  options.compression = rocksdb::kNoCompression;
  // The default mode drops all that follows a damaged record, and says nothing.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // So that the store opens on a disk that is all but full.
  options.avoid_flush_during_recovery = true;
  options.allow_concurrent_memtable_write = false;
  // A key mostly follows the last one of its kind, so the search for its place in the memtable starts there.
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
  // Tables are written back as they grow. All at once, they would hold up the log's fsync.
  options.bytes_per_sync = kMiB;
  // Leaves most of the usual 1,024 descriptors to connections.
  options.max_open_files = 256;
  options.info_log = std::make_shared<NoInfoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

absl::Status ToStatus(const rocksdb::Status& status, const std::filesystem::path& folder) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = absl::StrCat("the store in ", Quoted(folder), ": ", status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(message);
  if (status.IsCorruption()) return absl::DataLossError(message);
  return status.IsIOError() ? absl::UnavailableError(message) : absl::InternalError(message);
}

}  // namespace waybill::store
