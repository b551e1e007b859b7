#include "broker/tools/repair/repair.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/migration.h"
#include "broker/storage/records/startup_state.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_store.h"
#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/node_records.h"
#include "broker/tools/repair/queue_rebuilder.h"
#include "broker/tools/repair/reply_streams.h"
#include "broker/tools/repair/retained_values.h"
#include "broker/tools/repair/run_records.h"
#include "broker/tools/repair/store_writer.h"
#include "view/text.h"

namespace waybill::repair {
namespace {

namespace fs = std::filesystem;
using records::Kind;

// An absolute path without links or a final slash.
absl::StatusOr<fs::path> Resolve(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  if (!error) resolved = fs::weakly_canonical(resolved, error);
  if (error) return store::FileError(error.value(), "find", path);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

absl::Status CheckRoom(const fs::path& source, const fs::path& target) {
  // For the new store's log, its spare file and a compaction.
  constexpr uint64_t kWorkingBytes = uint64_t{64} << 20;
  std::error_code error;
  uint64_t needed = kWorkingBytes;
  for (const char* extension : {".sst", ".log"}) {
    const absl::StatusOr<store::NumberedFiles> files = store::ListNumberedFiles(source, extension);
    if (!files.ok()) return files.status();
    for (const auto& [number, file] : *files) {
      const uintmax_t size = fs::file_size(file, error);
      if (!error) needed += size;
    }
  }
  const fs::space_info space = fs::space(target.parent_path(), error);
  if (error) return store::FileError(error.value(), "create", target);
  if (space.available >= needed) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the repair needs ", view::SizeText(needed), " for ", store::Quoted(target), ", whose disk has ",
      view::SizeText(space.available), " free; make room, or name another disk with --to"));
}

absl::Status CheckTarget(const fs::path& source, const fs::path& target) {
  std::error_code error;
  if (fs::exists(fs::symlink_status(target, error)))
    return absl::AlreadyExistsError(store::Quoted(target) +
                                    " exists; remove it, or name a new folder with --to");
  if (std::ranges::mismatch(source, target).in1 == source.end())
    return absl::InvalidArgumentError("the new folder must be outside " + store::Quoted(source));
  return CheckRoom(source, target);
}

// A store that has lost its version is taken for one that this release reads.
absl::Status CheckSourceFormat(DamagedStore& source) {
  const std::optional<std::string> format = source.GetBytes(records::Prefix(Kind::kFormat));
  const absl::Status known = format ? records::CheckFormatVersion(*format) : source.status();
  return absl::IsDataLoss(known) ? absl::OkStatus() : known;
}

Report DescribeDamage(const store::Salvage& salvage) {
  Report report;
  for (const store::Finding& finding : salvage.findings) {
    report.findings.push_back(finding.text);
    // Only a table that is set aside comes with the ranges of its lost keys.
    report.may_lack_commits |= finding.is_alarm && !absl::StrContains(finding.text, "is set aside");
  }
  std::set<std::string> causes;
  for (const store::DamagedRange& range : salvage.reader->Damage()) causes.insert(range.cause);
  report.findings.insert(report.findings.end(), causes.begin(), causes.end());
  report.migrated = records::NeedsMigration(*salvage.reader).value_or(false);
  return report;
}

// Returns the applications that have queues.
std::set<std::string> RebuildQueues(DamagedStore& source, StoreWriter& target, Report& report) {
  std::set<std::string> applications;
  PayloadCopier payloads(source, target);
  for (const std::string& name : QueueNames(source)) {
    QueueRebuilder queue(source, target, payloads, name);
    report.queues[name] = queue.Run();
    if (!queue.application().empty()) applications.insert(queue.application());
  }
  return applications;
}

// Format 1 differs only in records that are rebuilt here, so this migrates too.
absl::Status WriteStore(DamagedStore& source, const storage::Node& node, const fs::path& folder,
                        Report& report) {
  const absl::StatusOr<std::unique_ptr<store::Store>> store = store::OpenRocksDb(folder);
  if (!store.ok()) return store.status();
  StoreWriter target(**store);
  target.Put(records::Prefix(Kind::kFormat), records::kRestoringMark);
  if (absl::Status marked = target.Commit(); !marked.ok()) return marked;

  target.Put(records::Prefix(Kind::kNode), node);
  CopyApplications(source, target, RebuildQueues(source, target, report), report);
  CopySessions(source, target, report);
  CopyNetwork(source, target);
  CopyRetainedValues(source, target, node.steady_ms());
  CopyJournalsOfEndedRuns(source, target);
  CopyStagedItems(source, target);
  CopyReplyStreams(source, target, **store, node.steady_ms());
  CopyHistory(source, target);
  report.losses = source.Losses();
  if (!source.status().ok()) return source.status();

  target.Put(records::Prefix(Kind::kRestored), "");
  target.Put(records::Prefix(Kind::kFormat), absl::StrCat(records::kFormatVersion));
  return target.Commit();
}

absl::StatusOr<Report> RepairInto(const store::Salvage& salvage, const fs::path& target,
                                  const Options& options) {
  DamagedStore source(*salvage.reader, options.include_older_values);
  if (absl::Status readable = CheckSourceFormat(source); !readable.ok()) return readable;
  const absl::StatusOr<storage::Node> node = ReadNode(source, options.node);
  if (!node.ok()) return node.status();
  Report report = DescribeDamage(salvage);
  report.node = node->name();
  report.folder = target;
  report.has_older_values = options.include_older_values && !salvage.reader->Damage().empty();

  std::error_code error;
  if (!fs::create_directory(target, error))
    return store::FileError(error ? error.value() : EEXIST, "create", target);
  absl::Status written = store::SyncFile(target.parent_path());
  if (written.ok()) written = WriteStore(source, *node, target, report);
  if (written.ok()) return report;
  fs::remove_all(target, error);
  return written;
}

}  // namespace

absl::StatusOr<Report> Repair(const Options& options) {
  const absl::StatusOr<fs::path> source = Resolve(options.source);
  if (!source.ok()) return source.status();
  const absl::StatusOr<fs::path> target =
      Resolve(options.target.empty() ? fs::path(source->string() + ".repaired") : options.target);
  if (!target.ok()) return target.status();
  if (absl::Status usable = CheckTarget(*source, *target); !usable.ok()) return usable;
  const absl::StatusOr<store::Salvage> salvage =
      store::OpenRocksDbForSalvage(*source, {.include_older_values = options.include_older_values});
  if (!salvage.ok()) return salvage.status();
  return RepairInto(*salvage, *target, options);
}

}  // namespace waybill::repair
