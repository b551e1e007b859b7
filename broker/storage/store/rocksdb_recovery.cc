#include "broker/storage/store/rocksdb_recovery.h"

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/last_commit.h"
#include "broker/storage/store/rocksdb_coding.h"

namespace waybill::store {
namespace {

namespace fs = std::filesystem;

std::string LogName(const fs::path& path) { return "the write-ahead log " + Quoted(path); }

// RocksDB writes its first OPTIONS file after its first log. Before that, no commit has been made.
bool HasEverOpened(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with("OPTIONS-")) return true;
  }
  return false;
}

// Follows the numbers of the changes from the tables through the logs, in which there must be no gap.
class LogInspector {
 public:
  explicit LogInspector(const Manifest& manifest) : sequence_(manifest.last_sequence) {}

  absl::Status Add(const fs::path& path) {
    const absl::StatusOr<LogCondition> condition =
        ReadLog(path, [&](std::string_view commit) { OnCommit(path, commit); });
    if (!condition.ok()) return condition.status();
    report_.logs.push_back({path, *condition});
    return absl::OkStatus();
  }

  LogReport Finish(uint64_t confirmed_sequence) && {
    for (size_t i = 0; i < report_.logs.size(); ++i) CheckCondition(i);
    if (gap_before_ && report_.errors.empty()) {
      report_.errors.push_back(
          absl::StrCat("the commits before some in ", LogName(*gap_before_),
                       " are missing: an earlier log or the manifest was deleted or cut"));
    }
    if (sequence_ < confirmed_sequence) {
      report_.findings.push_back(
          {.is_alarm = true,
           .text =
               absl::StrCat("confirmed commits are lost: the write-ahead log was cut or damaged, and ends "
                            "at change ",
                            sequence_, " of ", confirmed_sequence)});
    }
    return std::move(report_);
  }

 private:
  // A commit starts with the number of its first change, and how many it has.
  void OnCommit(const fs::path& log, std::string_view commit) {
    ByteReader header(commit);
    const uint64_t first = header.Fixed(8);
    const uint64_t count = header.Fixed(4);
    if (count == 0) return;
    if (first > sequence_ + 1 && !gap_before_) gap_before_ = log;
    sequence_ = std::max(sequence_, first + count - 1);
    newest_with_commits_ = report_.logs.size();
  }

  void CheckCondition(size_t index) {
    const auto& [path, condition] = report_.logs[index];
    // A later log with commits proves that this one's last commit was complete.
    if (condition.damage_offset && (!condition.is_torn_tail || index < newest_with_commits_)) {
      report_.errors.push_back(absl::StrCat(LogName(path), " is corrupt at byte ", *condition.damage_offset,
                                            ", among committed changes"));
    } else if (condition.intact_bytes < condition.file_bytes) {
      report_.findings.push_back(
          {.is_alarm = false,
           .text = absl::StrCat(LogName(path), " ends in an incomplete commit, so its last ",
                                condition.file_bytes - condition.intact_bytes, " bytes are dropped")});
    }
  }

  LogReport report_;
  uint64_t sequence_;
  size_t newest_with_commits_ = 0;
  std::optional<fs::path> gap_before_;
};

// After a failed fsync the page cache can hold, as clean, what the disk never got. So the disk is to be read.
absl::Status SyncAndEvict(const fs::path& path) {
  const Descriptor file(path, O_WRONLY);
  if (!file || ::fsync(file.fd()) != 0) return FileError(errno, "write", path);
  ::posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
  return absl::OkStatus();
}

absl::Status DropIncompleteTail(const LogReport::Log& log) {
  if (log.condition.intact_bytes == log.condition.file_bytes) return absl::OkStatus();
  if (::truncate(log.path.c_str(), static_cast<off_t>(log.condition.intact_bytes)) != 0)
    return FileError(errno, "write", log.path);
  return SyncFile(log.path);
}

}  // namespace

absl::StatusOr<LogReport> InspectLogs(const fs::path& folder, const Manifest& manifest) {
  const absl::StatusOr<NumberedFiles> logs = ListNumberedFiles(folder, ".log");
  if (!logs.ok()) return logs.status();
  LogInspector inspector(manifest);
  for (auto log = logs->lower_bound(manifest.first_log); log != logs->end(); ++log) {
    if (absl::Status read = inspector.Add(log->second); !read.ok()) return read;
  }

  const absl::StatusOr<std::optional<LastCommit>> noted = ReadLastCommit(folder);
  const LastCommit last = noted.value_or(std::nullopt).value_or(LastCommit{});
  LogReport report = std::move(inspector).Finish(last.sequence);
  if (!noted.ok()) {
    report.findings.push_back({.is_alarm = false,
                               .text = absl::StrCat("cannot tell whether the write-ahead log is complete: ",
                                                    noted.status().message())});
  }
  const bool has_newest_log = logs->lower_bound(std::max(manifest.first_log, last.log)) != logs->end();
  if (last.is_flushed && manifest.last_sequence < last.sequence) {
    report.errors.push_back(absl::StrCat("the manifest ", Quoted(manifest.path), " has lost its end"));
  } else if (!last.is_flushed && !has_newest_log && HasEverOpened(folder)) {
    report.errors.push_back(
        absl::StrCat("the write-ahead log of ", Quoted(folder),
                     " is missing: a *.log file, which held the latest commits, was deleted"));
  }
  return report;
}

absl::StatusOr<std::vector<Finding>> PrepareLogsForReplay(const fs::path& folder) {
  const absl::StatusOr<Manifest> manifest = ReadManifest(folder);
  if (!manifest.ok()) return manifest.status();
  const absl::StatusOr<NumberedFiles> logs = ListNumberedFiles(folder, ".log");
  if (!logs.ok()) return logs.status();
  for (const auto& [number, path] : *logs) {
    if (absl::Status synced = SyncAndEvict(path); !synced.ok()) return synced;
  }
  const absl::StatusOr<LogReport> report = InspectLogs(folder, *manifest);
  if (!report.ok()) return report.status();
  if (!report->errors.empty()) return NeedsRepair(folder, absl::StrJoin(report->errors, "; "));
  for (const LogReport::Log& log : report->logs) {
    if (absl::Status dropped = DropIncompleteTail(log); !dropped.ok()) return dropped;
  }
  return report->findings;
}

}  // namespace waybill::store
