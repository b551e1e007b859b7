#include "broker/storage/store/last_commit.h"

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>

#include "broker/storage/store/data_folder.h"
#include "broker/storage/store/rocksdb_coding.h"

namespace waybill::store {
namespace {

constexpr const char* kLastCommitFile = "LAST_COMMIT";

// The fields and their checksum fit in one sector, so a power cut does not tear them.
std::string EncodeLastCommit(const LastCommit& commit) {
  std::string bytes;
  AppendFixed(bytes, commit.sequence, 8);
  AppendFixed(bytes, commit.log, 8);
  AppendFixed(bytes, commit.is_flushed ? 1 : 0, 1);
  AppendFixed(bytes, MaskedCrc32c(bytes), 4);
  return bytes;
}

}  // namespace

absl::StatusOr<std::optional<LastCommit>> ReadLastCommit(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kLastCommitFile;
  const Descriptor file(path, O_RDONLY);
  if (!file && errno == ENOENT) return std::nullopt;
  std::string bytes = EncodeLastCommit({});
  const ssize_t size = file ? ::read(file.fd(), bytes.data(), bytes.size()) : -1;
  if (size < 0) return FileError(errno, "read", path);
  // A crash can fall between creating the file and writing it.
  if (size == 0) return std::nullopt;
  ByteReader reader(bytes);
  const LastCommit commit{
      .sequence = reader.Fixed(8), .log = reader.Fixed(8), .is_flushed = reader.Fixed(1) != 0};
  if (bytes != EncodeLastCommit(commit)) return absl::DataLossError(Quoted(path) + " is damaged");
  return commit;
}

absl::StatusOr<std::unique_ptr<LastCommitWriter>> LastCommitWriter::Open(const std::filesystem::path& folder,
                                                                         const LastCommit& first) {
  const std::filesystem::path path = folder / kLastCommitFile;
  Descriptor file(path, O_WRONLY | O_CREAT);
  if (!file) return FileError(errno, "write", path);
  auto writer = std::make_unique<LastCommitWriter>(std::move(file));
  if (!writer->Write(first) || ::fsync(writer->file_.fd()) != 0) return FileError(errno, "write", path);
  if (absl::Status listed = SyncFile(folder); !listed.ok()) return listed;
  return writer;
}

LastCommitWriter::LastCommitWriter(Descriptor file)
    : file_(std::move(file)), sync_thread_([this](const std::stop_token& stop) { SyncUntilStopped(stop); }) {}

bool LastCommitWriter::Write(const LastCommit& commit) {
  const std::string bytes = EncodeLastCommit(commit);
  const bool written = ::pwrite(file_.fd(), bytes.data(), bytes.size(), 0) == std::ssize(bytes);
  needs_sync_ = true;
  return written;
}

void LastCommitWriter::SyncUntilStopped(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  for (bool stopping = false; !stopping;) {
    stopping = timer.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); });
    if (needs_sync_.exchange(false)) ::fdatasync(file_.fd());
  }
}

}  // namespace waybill::store
