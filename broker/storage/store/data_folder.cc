#include "broker/storage/store/data_folder.h"

#include <sys/file.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace waybill::store {
namespace {

namespace fs = std::filesystem;

// An empty file that tells Waybill's folder from any other, another program's RocksDB included.
constexpr std::string_view kMarker = "WAYBILL";

std::string Name(const fs::path& folder) { return absl::StrCat("the data folder \"", folder.string(), "\""); }

absl::Status Failure(int error, const char* action, const fs::path& folder) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", Name(folder)));
}

// Syncs each new folder's parent, or a power cut could take the folder with all that was synced in it.
absl::Status CreateDurably(const fs::path& folder) {
  std::error_code error;
  if (folder.empty() || fs::exists(folder, error)) return absl::OkStatus();
  if (absl::Status parent = CreateDurably(folder.parent_path()); !parent.ok()) return parent;
  fs::create_directory(folder, error);
  if (error) return Failure(error.value(), "create", folder);
  const Descriptor parent(folder / "..", O_RDONLY);
  if (!parent || ::fsync(parent.fd()) != 0) return Failure(errno, "create", folder);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DataFolder> DataFolder::Claim(const fs::path& path) {
  if (absl::Status created = CreateDurably(path); !created.ok()) return created;
  Descriptor lock(path, O_RDONLY | O_DIRECTORY);
  if (!lock) return Failure(errno, "open", path);
  if (::flock(lock.fd(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Failure(errno, "lock", path);
    return absl::FailedPreconditionError(
        absl::StrCat(Name(path), " is in use by another broker; stop that one, or choose another folder"));
  }
  DataFolder folder(path, std::move(lock));
  if (absl::Status listed = folder.List(); !listed.ok()) return listed;
  if (absl::Status marked = folder.Mark(); !marked.ok()) return marked;
  return folder;
}

absl::Status DataFolder::List() {
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; !error && entry != end; entry.increment(error)) {
    // A file system of the broker's own is as good as an empty folder.
    if (entry->path().filename() != "lost+found") found_.push_back(entry->path());
  }
  return error ? Failure(error.value(), "read", path_) : absl::OkStatus();
}

absl::Status DataFolder::Mark() const {
  const fs::path marker = path_ / kMarker;
  if (std::ranges::find(found_, marker) != found_.end()) return absl::OkStatus();
  if (!found_.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat(Name(path_), " holds files that are not Waybill's, such as \"",
                     found_.front().filename().string(), "\"; choose an empty or a new folder"));
  }
  const Descriptor file(marker, O_WRONLY | O_CREAT);
  if (!file || ::fsync(lock_.fd()) != 0) return Failure(errno, "write in", path_);
  return absl::OkStatus();
}

std::vector<fs::path> DataFolder::Found(std::string_view extension) const {
  std::vector<fs::path> files;
  std::ranges::copy_if(found_, std::back_inserter(files),
                       [&](const fs::path& file) { return file.extension() == extension; });
  return files;
}

DataFolder::Space DataFolder::Measure() const {
  struct statvfs stats{};
  if (::fstatvfs(lock_.fd(), &stats) != 0) return {};
  return {.total_bytes = stats.f_blocks * stats.f_frsize, .free_bytes = stats.f_bavail * stats.f_frsize};
}

}  // namespace waybill::store
