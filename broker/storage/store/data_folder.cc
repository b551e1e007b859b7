#include "broker/storage/store/data_folder.h"

#include <sys/file.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace waybill::store {
namespace {

namespace fs = std::filesystem;

// An empty file that tells Waybill's folder from any other, another program's RocksDB included.
constexpr std::string_view kMarker = "WAYBILL";

std::string FolderName(const fs::path& folder) { return "the data folder " + Quoted(folder); }

absl::Status FolderError(int error, const char* action, const fs::path& folder) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", FolderName(folder)));
}

// Syncs each new folder's parent, or a power cut could take the folder with all that was synced in it.
absl::Status CreateDurably(const fs::path& folder) {
  std::error_code error;
  if (folder.empty() || fs::exists(folder, error)) return absl::OkStatus();
  if (absl::Status parent = CreateDurably(folder.parent_path()); !parent.ok()) return parent;
  fs::create_directory(folder, error);
  if (error) return FolderError(error.value(), "create", folder);
  const Descriptor parent(folder / "..", O_RDONLY);
  if (!parent || ::fsync(parent.fd()) != 0) return FolderError(errno, "create", folder);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<fs::path>> ListFolder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    // The root of a new file system counts as an empty folder.
    if (entry->path().filename() != "lost+found") files.push_back(entry->path());
  }
  if (error) return FolderError(error.value(), "read", folder);
  return files;
}

}  // namespace

absl::StatusOr<DataFolder> DataFolder::OpenOrCreate(const fs::path& path) {
  if (absl::Status created = CreateDurably(path); !created.ok()) return created;
  absl::StatusOr<DataFolder> folder = Lock(path);
  if (!folder.ok()) return folder;
  if (absl::Status marked = folder->MarkAsOurs(); !marked.ok()) return marked;
  return folder;
}

absl::StatusOr<DataFolder> DataFolder::Lock(const fs::path& path) {
  Descriptor lock(path, O_RDONLY | O_DIRECTORY);
  if (!lock) return FolderError(errno, "open", path);
  if (::flock(lock.fd(), LOCK_EX | LOCK_NB) == 0) return DataFolder(path, std::move(lock));
  if (errno != EWOULDBLOCK) return FolderError(errno, "lock", path);
  return absl::FailedPreconditionError(absl::StrCat(
      FolderName(path), " is in use by another broker; stop that one, or choose another folder"));
}

absl::Status DataFolder::MarkAsOurs() const {
  const fs::path marker = path_ / kMarker;
  if (Descriptor(marker, O_PATH)) return absl::OkStatus();
  const absl::StatusOr<std::vector<fs::path>> files = ListFolder(path_);
  if (!files.ok()) return files.status();
  if (!files->empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat(FolderName(path_), " holds files that are not Waybill's, such as ",
                     Quoted(files->front().filename()), "; choose an empty or a new folder"));
  }
  const Descriptor file(marker, O_WRONLY | O_CREAT);
  if (!file || ::fsync(lock_.fd()) != 0) return FolderError(errno, "write in", path_);
  return absl::OkStatus();
}

DataFolder::Space DataFolder::DiskSpace() const {
  struct statvfs stats{};
  if (::fstatvfs(lock_.fd(), &stats) != 0) return {};
  return {.total_bytes = stats.f_blocks * stats.f_frsize, .free_bytes = stats.f_bavail * stats.f_frsize};
}

absl::StatusOr<NumberedFiles> ListNumberedFiles(const fs::path& folder, std::string_view extension) {
  const absl::StatusOr<std::vector<fs::path>> files = ListFolder(folder);
  if (!files.ok()) return files.status();
  NumberedFiles numbered;
  for (const fs::path& file : *files) {
    uint64_t number = 0;
    if (file.extension() == extension && absl::SimpleAtoi(file.stem().string(), &number))
      numbered[number] = file;
  }
  return numbered;
}

absl::Status SyncFile(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  return file && ::fsync(file.fd()) == 0 ? absl::OkStatus() : FileError(errno, "write", path);
}

std::string Quoted(const fs::path& path) { return absl::StrCat("\"", path.string(), "\""); }

absl::Status FileError(int error, const char* action, const fs::path& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", Quoted(path)));
}

absl::Status NeedsRepair(const fs::path& folder, const std::string& cause) {
  return absl::DataLossError(absl::StrCat(cause, "; `waybill repair --data ", folder.string(),
                                          "` can save the rest, or restore a backup"));
}

}  // namespace waybill::store
