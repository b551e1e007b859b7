#include "broker/storage/store/damage_list.h"

#include <algorithm>
#include <cerrno>

#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_coding.h"
#include "broker/storage/store/rocksdb_log.h"

namespace waybill::store {
namespace {

// The file has the log's format, for its checksums, with one record that lists all ranges.
std::string EncodeRanges(const std::vector<LostRange>& ranges) {
  std::string record;
  for (const LostRange& range : ranges) {
    AppendVarint(record, range.table);
    for (const std::string& key : {range.keys.begin, range.keys.end}) {
      AppendVarint(record, key.size());
      record += key;
    }
  }
  return record;
}

std::vector<LostRange> DecodeRanges(std::string_view record) {
  std::vector<LostRange> ranges;
  for (ByteReader reader(record); !reader.rest().empty();) {
    LostRange& range = ranges.emplace_back();
    range.table = reader.Varint();
    range.keys.begin = reader.LengthPrefixed();
    range.keys.end = reader.LengthPrefixed();
  }
  return ranges;
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view record) {
  const std::filesystem::path draft = path.string() + ".new";
  ::unlink(draft.c_str());
  if (absl::Status written = AppendToLog(draft, record); !written.ok()) return written;
  if (absl::Status synced = SyncFile(draft); !synced.ok()) return synced;
  if (::rename(draft.c_str(), path.c_str()) != 0) return FileError(errno, "write", path);
  return SyncFile(path.parent_path());
}

}  // namespace

std::string LostRange::MarkerKey(std::string_view key) const {
  std::string marker(kReservedPrefix);
  AppendVarint(marker, table);
  return marker.append(key);
}

absl::StatusOr<DamageList> DamageList::Read(const std::filesystem::path& folder) {
  DamageList list;
  list.path_ = folder / "DAMAGE";
  absl::Status read =
      ReadLog(list.path_, [&](std::string_view record) { list.ranges_ = DecodeRanges(record); }).status();
  if (absl::IsNotFound(read)) return list;
  if (!read.ok()) return read;
  if (list.ranges_.empty())
    return NeedsRepair(folder, Quoted(list.path_) + ", the list of lost keys, is damaged");
  return list;
}

absl::Status DamageList::Add(const std::vector<LostRange>& ranges) {
  std::vector<LostRange> all = ranges_;
  for (const LostRange& range : ranges) {
    if (std::ranges::find(all, range) == all.end()) all.push_back(range);
  }
  if (all == ranges_) return absl::OkStatus();
  if (absl::Status saved = ReplaceFile(path_, EncodeRanges(all)); !saved.ok()) return saved;
  ranges_ = std::move(all);
  return absl::OkStatus();
}

DamagedRange ToDamagedRange(const LostRange& range) {
  TableInfo table;
  table.number = range.table;
  return {.begin = range.keys.begin,
          .end = range.keys.end,
          .cause = "the table " + table.FileName() + " was damaged"};
}

}  // namespace waybill::store
