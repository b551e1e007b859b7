#include "broker/storage/store/rocksdb_manifest.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_coding.h"
#include "broker/storage/store/rocksdb_log.h"

namespace waybill::store {
namespace {

// Each record of a manifest is an edit: a series of fields that start with these tags.
enum EditTag : uint16_t {
  kComparator = 1,
  kLogNumber = 2,
  kNextFileNumber = 3,
  kLastSequence = 4,
  kDeletedTable = 6,
  kPreviousLogNumber = 9,
  kMinLogNumber = 10,
  kNewTable = 103,
  kColumnFamily = 200,
  kMaxColumnFamily = 203,
  // A tag with this bit has a length, so that older readers can skip it.
  kSkippable = 1 << 13,
};
constexpr uint64_t kEndOfTableFields = 1;

TableInfo ReadTableInfo(ByteReader& edit) {
  TableInfo table;
  table.level = edit.Varint();
  table.number = edit.Varint();
  table.bytes = edit.Varint();
  table.first_key = UserKey(edit.LengthPrefixed());
  table.last_key = UserKey(edit.LengthPrefixed());
  edit.Varint();  // The first sequence number.
  table.last_sequence = edit.Varint();
  while (edit.ok() && edit.Varint() != kEndOfTableFields) edit.LengthPrefixed();
  return table;
}

// Returns whether the tag is known.
bool ApplyField(uint64_t tag, ByteReader& edit, Manifest& manifest) {
  if (tag == kLogNumber) {
    manifest.first_log = std::max(manifest.first_log, edit.Varint());
  } else if (tag == kLastSequence) {
    manifest.last_sequence = std::max(manifest.last_sequence, edit.Varint());
  } else if (tag == kDeletedTable) {
    edit.Varint();  // The level.
    manifest.tables.erase(edit.Varint());
  } else if (tag == kNewTable) {
    const TableInfo table = ReadTableInfo(edit);
    manifest.tables[table.number] = table;
  } else if (tag == kComparator || (tag & kSkippable) != 0) {
    edit.LengthPrefixed();
  } else {
    edit.Varint();
    return tag == kNextFileNumber || tag == kPreviousLogNumber || tag == kMinLogNumber ||
           tag == kColumnFamily || tag == kMaxColumnFamily;
  }
  return true;
}

bool ApplyEdit(std::string_view record, Manifest& manifest) {
  ByteReader edit(record);
  while (!edit.rest().empty()) {
    if (!ApplyField(edit.Varint(), edit, manifest)) return false;
  }
  return edit.ok();
}

absl::StatusOr<std::filesystem::path> ManifestPath(const std::filesystem::path& folder) {
  const std::filesystem::path pointer = folder / "CURRENT";
  std::ifstream file(pointer);
  if (!file) return FileError(errno, "read", pointer);
  std::string name;
  std::getline(file, name);
  if (!name.starts_with("MANIFEST-"))
    return absl::NotFoundError(absl::StrCat(Quoted(pointer), " is damaged"));
  return folder / name;
}

// RocksDB deletes a table only once the manifest lists those that replace it. Opened with a manifest that has
// lost that edit, it would delete the new tables too.
absl::Status CheckUpToDate(const Manifest& manifest, const std::filesystem::path& folder) {
  const absl::StatusOr<NumberedFiles> files = ListNumberedFiles(folder, ".sst");
  if (!files.ok()) return files.status();
  const auto is_present = [&](const auto& table) { return files->contains(table.first); };
  if (!manifest.HasUnlistedTable(*files) || std::ranges::all_of(manifest.tables, is_present))
    return absl::OkStatus();
  return NeedsRepair(folder, absl::StrCat("the manifest ", Quoted(manifest.path), " has lost its end"));
}

absl::StatusOr<Manifest> ReadEdits(const std::filesystem::path& folder) {
  const absl::StatusOr<std::filesystem::path> path = ManifestPath(folder);
  if (!path.ok()) return path.status();
  Manifest manifest{.path = *path, .tables = {}};
  bool understood = true;
  const absl::StatusOr<LogCondition> log =
      ReadLog(*path, [&](std::string_view record) { understood &= ApplyEdit(record, manifest); });
  if (!log.ok()) return log.status();
  if (!understood || log->intact_bytes == 0 || (log->damage_offset && !log->is_torn_tail))
    return NeedsRepair(folder, absl::StrCat("the manifest ", Quoted(*path), " is damaged"));
  return manifest;
}

}  // namespace

std::string TableInfo::FileName() const { return absl::StrFormat("%06d.sst", number); }

bool Manifest::HasUnlistedTable(const NumberedFiles& files) const {
  return files.upper_bound(tables.empty() ? 0 : tables.rbegin()->first) != files.end();
}

absl::StatusOr<Manifest> ReadManifest(const std::filesystem::path& folder) {
  absl::StatusOr<Manifest> manifest = ReadEdits(folder);
  if (absl::IsNotFound(manifest.status()))
    return NeedsRepair(folder, std::string(manifest.status().message()));
  if (!manifest.ok()) return manifest;
  if (absl::Status current = CheckUpToDate(*manifest, folder); !current.ok()) return current;
  return manifest;
}

absl::Status RemoveFromManifest(const Manifest& manifest, const TableInfo& table) {
  std::string edit;
  for (const uint64_t number : {uint64_t{kDeletedTable}, table.level, table.number})
    AppendVarint(edit, number);
  if (absl::Status appended = AppendToLog(manifest.path, edit); !appended.ok()) return appended;
  return SyncFile(manifest.path);
}

}  // namespace waybill::store
