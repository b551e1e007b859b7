#include "broker/storage/store/rocksdb_table.h"

#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_coding.h"

namespace waybill::store {
namespace {

// A table in format 5, without compression, is its data blocks, then its filter, index and properties, and
// then a footer. A block is its entries, the 4-byte offsets of some of them, the count of those offsets, a
// byte for the compression, and a 4-byte checksum. An entry's key omits what it shares with the key before
// it.
constexpr size_t kFooterBytes = 53;
constexpr size_t kChecksumBytes = 4;
constexpr char kValueType = 1;
// The first offset. No entry begins with these bytes, as it would have an empty key.
constexpr std::string_view kEndOfEntries("\0\0\0\0", 4);
constexpr size_t kPageBytes = 4096;

enum class BlockKind : uint8_t { kData, kIndex };

struct Block {
  struct Entry {
    std::string key;
    // In an index: the offset and the size of another block.
    std::string_view value;
  };

  std::vector<Entry> entries;
  uint64_t end_offset = 0;
};

// What an index says of a data block.
struct IndexEntry {
  uint64_t offset = 0;
  uint64_t end_offset = 0;
  // No key in the block is greater.
  std::string key_limit;
};

// Pages that the disk cannot read stay zero, and so fail their blocks' checksums.
absl::StatusOr<std::string> ReadTableFile(const std::filesystem::path& path, uint64_t size) {
  const Descriptor file(path, O_RDONLY);
  if (!file) return errno == ENOENT ? absl::StatusOr<std::string>("") : FileError(errno, "read", path);
  std::string bytes(size, '\0');
  for (uint64_t at = 0; at < size; at += kPageBytes) {
    const ssize_t read =
        ::pread(file.fd(), &bytes[at], std::min(kPageBytes, size - at), static_cast<off_t>(at));
    if (read < 0 && errno != EIO) return FileError(errno, "read", path);
  }
  return bytes;
}

std::string_view ReadBlockHandle(ByteReader& reader) {
  const std::string_view start = reader.rest();
  reader.Varint();
  reader.Varint();
  return start.substr(0, start.size() - reader.rest().size());
}

std::optional<Block::Entry> ReadEntry(ByteReader& reader, BlockKind kind, std::string_view previous_key) {
  const uint64_t shared = reader.Varint();
  const uint64_t unshared = reader.Varint();
  const uint64_t value_size = kind == BlockKind::kData ? reader.Varint() : 0;
  if (shared > previous_key.size()) return std::nullopt;
  Block::Entry entry;
  entry.key = std::string(previous_key.substr(0, shared)).append(reader.Bytes(unshared));
  entry.value = kind == BlockKind::kData ? reader.Bytes(value_size) : ReadBlockHandle(reader);
  if (!reader.ok() || (kind == BlockKind::kData && entry.key.size() < kKeySuffixBytes)) return std::nullopt;
  return entry;
}

// Finds the block's end from its contents, so that it needs no index. Nothing if the block is damaged.
std::optional<Block> ReadBlock(std::string_view file, uint64_t offset, BlockKind kind) {
  if (offset >= file.size()) return std::nullopt;
  ByteReader reader(file.substr(offset));
  Block block;
  while (!reader.rest().starts_with(kEndOfEntries)) {
    const std::string_view previous_key =
        block.entries.empty() ? std::string_view() : block.entries.back().key;
    std::optional<Block::Entry> entry = ReadEntry(reader, kind, previous_key);
    if (!entry) return std::nullopt;
    block.entries.push_back(*std::move(entry));
  }
  // An entry takes several bytes, so no offset after the first equals its own position in the list.
  reader.Fixed(4);
  for (uint64_t count = 1; reader.Fixed(4) != count; ++count) {
    if (count >= block.entries.size()) return std::nullopt;
  }
  const size_t size = file.size() - offset - reader.rest().size();
  const uint64_t compression = reader.Fixed(1);
  const uint64_t checksum = reader.Fixed(kChecksumBytes);
  if (!reader.ok() || compression != 0 || block.entries.empty()) return std::nullopt;
  if (checksum != static_cast<uint32_t>(XXH3_64bits(&file[offset], size))) return std::nullopt;
  block.end_offset = file.size() - reader.rest().size();
  return block;
}

std::vector<IndexEntry> ReadIndexBlock(std::string_view file, uint64_t offset) {
  std::vector<IndexEntry> index;
  for (Block::Entry& entry : ReadBlock(file, offset, BlockKind::kIndex).value_or(Block{}).entries) {
    ByteReader handle(entry.value);
    const uint64_t start = handle.Varint();
    index.push_back({.offset = start,
                     .end_offset = start + handle.Varint() + 1 + kChecksumBytes,
                     .key_limit = std::move(entry.key)});
  }
  return index;
}

// As much of the index as is intact, in order.
std::vector<IndexEntry> ReadIndex(std::string_view file) {
  if (file.size() < kFooterBytes) return {};
  ByteReader footer(file.substr(file.size() - kFooterBytes));
  footer.Fixed(1);          // The kind of checksum.
  ReadBlockHandle(footer);  // The list of the filter and the properties.
  std::vector<IndexEntry> top = ReadIndexBlock(file, footer.Varint());
  // An index of one level starts with the first data block. One of two levels lists its own partitions.
  if (top.empty() || top.front().offset == 0) return top;
  std::vector<IndexEntry> index;
  for (const IndexEntry& partition : top) {
    std::ranges::move(ReadIndexBlock(file, partition.offset), std::back_inserter(index));
  }
  return index;
}

// The list of the filter and the properties, and the properties themselves, are encoded as data blocks are.
std::optional<std::string_view> FindInBlock(std::string_view file, uint64_t offset, std::string_view key) {
  for (const Block::Entry& entry : ReadBlock(file, offset, BlockKind::kData).value_or(Block{}).entries) {
    if (entry.key == key) return entry.value;
  }
  return std::nullopt;
}

// False also if the properties are damaged.
bool HasProperty(std::string_view file, std::string_view name) {
  if (file.size() < kFooterBytes) return false;
  ByteReader footer(file.substr(file.size() - kFooterBytes));
  footer.Fixed(1);  // The kind of checksum.
  const std::optional<std::string_view> properties = FindInBlock(file, footer.Varint(), "rocksdb.properties");
  return properties && FindInBlock(file, ByteReader(*properties).Varint(), name);
}

class TableScanner {
 public:
  TableScanner(std::string_view file, const TableInfo& table, TableVisitor visit)
      : file_(file), table_(table), visit_(visit), index_(ReadIndex(file)), next_key_(table.first_key) {}

  std::vector<KeyRange> Scan() && {
    while (next_key_ <= table_.last_key) {
      const std::optional<Block> block = ReadBlock(file_, offset_, BlockKind::kData);
      block&& BelongsToTable(*block) ? VisitBlock(*block) : SkipBlock(/*is_damaged=*/!block);
    }
    return std::move(lost_);
  }

 private:
  // False where another table's file has taken this one's place.
  bool BelongsToTable(const Block& block) const {
    return (offset_ > 0 || UserKey(block.entries.front().key) == table_.first_key) &&
           UserKey(block.entries.back().key) <= table_.last_key;
  }

  void VisitBlock(const Block& block) {
    for (const Block::Entry& entry : block.entries) {
      const std::string_view key = UserKey(entry.key);
      // A key's older versions follow its latest.
      if (key < next_key_) continue;
      visit_(key, entry.key[key.size()] == kValueType ? std::optional(entry.value) : std::nullopt);
      next_key_ = KeyAfter(key);
    }
    offset_ = block.end_offset;
  }

  // Without the index nothing says where the next block starts, so the rest of the table is lost. Searching
  // for it could find a block within a user's payload.
  void SkipBlock(bool is_damaged) {
    const auto entry = std::ranges::lower_bound(index_, offset_, {}, &IndexEntry::offset);
    if (entry == index_.end()) return LoseKeys("", table_.last_key);
    const std::string last_lost = std::min(table_.last_key, entry->key_limit);
    const bool is_one_own_block = is_damaged && entry->offset == offset_;
    LoseKeys(is_one_own_block ? LowestKeyOfBlock(last_lost) : "", last_lost);
    offset_ = entry->end_offset;
  }

  // No key of the damaged block is lower. The lost range also hides the keys that older tables have in it, so
  // it must not reach into other kinds without need.
  std::string LowestKeyOfBlock(const std::string& last_key) const {
    if (HoldsOnly(last_key)) return last_key;
    return HasProperty(file_, kOneKindPerBlockProperty) ? last_key.substr(0, 1) : "";
  }

  // Whether the damaged block still shows that `last_key`, which is known from elsewhere, was its only key.
  bool HoldsOnly(std::string_view last_key) const {
    ByteReader reader(file_.substr(std::min<uint64_t>(offset_, file_.size())));
    const std::optional<Block::Entry> entry = ReadEntry(reader, BlockKind::kData, "");
    return entry && UserKey(entry->key) == last_key && reader.Bytes(4) == kEndOfEntries &&
           reader.Fixed(4) == 1;
  }

  void LoseKeys(const std::string& lowest, std::string_view last) {
    if (last < next_key_) return;
    const std::string first = std::max(lowest, next_key_);
    if (lost_.empty() || lost_.back().end != first) lost_.push_back({.begin = first, .end = {}});
    lost_.back().end = next_key_ = KeyAfter(last);
  }

  const std::string_view file_;
  const TableInfo& table_;
  const TableVisitor visit_;
  const std::vector<IndexEntry> index_;

  uint64_t offset_ = 0;
  // Every lower key has been visited, or is in `lost_`, or is not in the table.
  std::string next_key_;
  std::vector<KeyRange> lost_;
};

}  // namespace

absl::StatusOr<std::vector<KeyRange>> ReadTable(const std::filesystem::path& folder, const TableInfo& table,
                                                TableVisitor visit) {
  const absl::StatusOr<std::string> file = ReadTableFile(folder / table.FileName(), table.bytes);
  if (!file.ok()) return file.status();
  return TableScanner(*file, table, visit).Scan();
}

}  // namespace waybill::store
