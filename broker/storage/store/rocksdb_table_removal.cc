#include "broker/storage/store/rocksdb_table_removal.h"

#include <rocksdb/db.h>
#include <rocksdb/sst_file_reader.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/store/rocksdb_open.h"
#include "broker/storage/store/rocksdb_options.h"

namespace waybill::store {
namespace {

// A damaged file is kept only if the disk has room for this many of its size.
constexpr uint64_t kRoomToKeepFile = 16;

using KeySet = std::set<std::string, std::less<>>;

// Adds the keys within `table`'s bounds that newer tables hold. Returns a newer table that is damaged, if
// any.
absl::StatusOr<const TableInfo*> CollectNewerKeys(const DataFolder& folder, const Manifest& manifest,
                                                  const TableInfo& table, KeySet& keys) {
  const auto collect = [&](std::string_view key, std::optional<std::string_view> /*value*/) {
    if (table.first_key <= key && key <= table.last_key) keys.emplace(key);
  };
  for (const auto& [number, other] : manifest.tables) {
    if (!other.IsNewerThan(table) || other.last_key < table.first_key || table.last_key < other.first_key)
      continue;
    const absl::StatusOr<std::vector<KeyRange>> lost = ReadTable(folder.path(), other, collect);
    if (!lost.ok()) return lost.status();
    if (!lost->empty()) return &other;
  }
  return nullptr;
}

struct RemovalPlan {
  TableInfo table;
  rocksdb::WriteBatch changes;
  std::vector<LostRange> lost;
};

void AddLostRange(KeyRange keys, const KeySet& newer_keys, RemovalPlan& plan) {
  // A lost marker only hides its key, within a range that is listed already.
  keys.end = std::min(keys.end, std::string(kReservedPrefix));
  if (keys.begin >= keys.end) return;
  const LostRange& range = plan.lost.emplace_back(LostRange{.table = plan.table.number, .keys = keys});
  for (auto key = newer_keys.lower_bound(keys.begin); key != newer_keys.end() && *key < keys.end; ++key) {
    plan.changes.Put(range.MarkerKey(*key), "").PermitUncheckedError();
  }
}

absl::StatusOr<RemovalPlan> PlanRemoval(const DataFolder& folder, const Manifest& manifest,
                                        const TableInfo& table) {
  KeySet newer_keys;
  const absl::StatusOr<const TableInfo*> also_damaged = CollectNewerKeys(folder, manifest, table, newer_keys);
  if (!also_damaged.ok()) return also_damaged.status();
  if (*also_damaged != nullptr) return PlanRemoval(folder, manifest, **also_damaged);

  RemovalPlan plan;
  plan.table = table;
  const auto keep = [&](std::string_view key, std::optional<std::string_view> value) {
    if (newer_keys.contains(key)) return;
    (value ? plan.changes.Put(key, *value) : plan.changes.Delete(key)).PermitUncheckedError();
  };
  const absl::StatusOr<std::vector<KeyRange>> lost = ReadTable(folder.path(), table, keep);
  if (!lost.ok()) return lost.status();
  for (const KeyRange& keys : *lost) AddLostRange(keys, newer_keys, plan);
  return plan;
}

// Bypasses the write-ahead log, so that the changes take their room on the disk only once.
rocksdb::Status WriteToTable(rocksdb::DB& db, rocksdb::WriteBatch& changes) {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  const rocksdb::Status written = db.Write(options, &changes);
  return written.ok() ? db.Flush({}) : written;
}

absl::StatusOr<RemovalPlan> RewriteIntactRecords(const DataFolder& folder, const rocksdb::Options& options,
                                                 uint64_t number) {
  std::unique_ptr<rocksdb::DB> db;
  rocksdb::Status status = OpenDatabase(options, folder.path(), db);
  // After this flush, all that is newer than the damaged table is in tables too.
  if (status.ok()) status = db->Flush({});
  if (!status.ok()) return ToStatus(status, folder.path());
  const absl::StatusOr<Manifest> manifest = ReadManifest(folder.path());
  if (!manifest.ok()) return manifest.status();
  const auto table = manifest->tables.find(number);
  if (table == manifest->tables.end()) return absl::InternalError("the damaged table has left the manifest");
  absl::StatusOr<RemovalPlan> plan = PlanRemoval(folder, *manifest, table->second);
  if (!plan.ok()) return plan;
  if (status = WriteToTable(*db, plan->changes); !status.ok()) return ToStatus(status, folder.path());
  return plan;
}

// Returns the end of the alarm's text.
std::string KeepOrDeleteFile(const DataFolder& folder, const TableInfo& table) {
  const std::filesystem::path file = folder.path() / table.FileName();
  const std::filesystem::path kept = file.string() + ".damaged";
  if (folder.DiskSpace().free_bytes / kRoomToKeepFile < table.bytes) {
    ::unlink(file.c_str());
    return "";
  }
  // In a salvage the file is only a link to the original.
  std::error_code missing;
  const bool is_link = std::filesystem::is_symlink(file, missing);
  return !is_link && ::rename(file.c_str(), kept.c_str()) == 0
             ? "; the file is kept as " + table.FileName() + ".damaged"
             : "";
}

std::string DescribeLoss(const std::vector<LostRange>& lost) {
  if (lost.empty()) return "all its records were saved";
  return absl::StrCat("records are lost ",
                      lost.size() == 1 ? "" : absl::StrCat("in ", lost.size(), " ranges "),
                      "between the keys \"", absl::CHexEscape(lost.front().keys.begin), "\" and \"",
                      absl::CHexEscape(lost.back().keys.end), "\"");
}

}  // namespace

bool MayBeTableDamage(const rocksdb::Status& error) {
  if (error.IsCorruption()) return true;
  // RocksDB gives the system's error only as text. Others, such as too many open files, say nothing of the
  // table.
  const std::string text = error.ToString();
  const auto mentions = [&](const std::string& part) { return text.find(part) != std::string::npos; };
  return mentions(".sst") && (error.IsNotSupported() || mentions(std::generic_category().message(ENOENT)) ||
                              mentions(std::generic_category().message(EIO)));
}

absl::StatusOr<std::optional<uint64_t>> FindDamagedTable(const DataFolder& folder,
                                                         const rocksdb::Status& error) {
  const absl::StatusOr<Manifest> manifest = ReadManifest(folder.path());
  if (!manifest.ok()) return manifest.status();
  const std::string text = error.ToString();
  for (const auto& [number, table] : manifest->tables) {
    if (text.find("/" + table.FileName()) != std::string::npos) return number;
  }
  for (const auto& [number, table] : manifest->tables) {
    const absl::StatusOr<bool> intact = IsTableIntact(folder.path() / table.FileName());
    if (!intact.ok()) return intact.status();
    if (!*intact) return number;
  }
  return std::nullopt;
}

absl::StatusOr<bool> IsTableIntact(const std::filesystem::path& file) {
  rocksdb::SstFileReader reader(OptionsForQueues(0));
  rocksdb::Status status = reader.Open(file);
  if (status.ok()) status = reader.VerifyChecksum();
  if (!status.ok() && !MayBeTableDamage(status)) return ToStatus(status, file.parent_path());
  return status.ok();
}

absl::StatusOr<Finding> RemoveDamagedTable(const DataFolder& folder, rocksdb::Options options,
                                           uint64_t number, DamageList& damage) {
  // With these, RocksDB opens in spite of the table, and leaves all tables where they are.
  options.paranoid_checks = false;
  options.disable_auto_compactions = true;
  const absl::StatusOr<RemovalPlan> plan = RewriteIntactRecords(folder, options, number);
  if (!plan.ok()) return plan.status();
  if (absl::Status listed = damage.Add(plan->lost); !listed.ok()) return listed;
  const absl::StatusOr<Manifest> manifest = ReadManifest(folder.path());
  if (!manifest.ok()) return manifest.status();
  if (absl::Status removed = RemoveFromManifest(*manifest, plan->table); !removed.ok()) return removed;
  return Finding{.is_alarm = true,
                 .text = absl::StrCat("the table ", plan->table.FileName(),
                                      " was damaged or missing, and is set aside: ", DescribeLoss(plan->lost),
                                      KeepOrDeleteFile(folder, plan->table))};
}

}  // namespace waybill::store
