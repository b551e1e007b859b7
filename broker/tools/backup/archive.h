// A backup is a folder with two files. Numbers are 8 bytes, big-endian.
//
//   records      "waybill backup 1\n"; the time, in ms since the Unix epoch; then for each of the store's
//                records the size of its key, the size of its value, the key and the value
//   SHA256SUMS   the checksum of `records`, as sha256sum prints it. It is written last, and so tells that
//                the backup was finished
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "broker/tools/backup/hashed_file.h"

namespace waybill::backup {

struct Summary {
  std::string node{};
  int64_t taken_at_ms = 0;
  uint64_t records = 0;
  // The total size of the keys and values.
  uint64_t bytes = 0;
};

// Writes a backup. Unless Finish() succeeds, it removes what it has made.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  // The folder must be new or empty.
  absl::Status Begin(int64_t taken_at_ms);
  absl::Status Add(std::string_view key, std::string_view value);
  // OK means that the backup survives a power cut.
  absl::StatusOr<Summary> Finish();

 private:
  absl::Status PrepareFolder();

  const std::filesystem::path folder_;
  bool made_folder_ = false;
  bool finished_ = false;
  std::optional<HashedFile> records_;
  Summary summary_;
};

using RecordVisitor = absl::FunctionRef<absl::Status(std::string key, std::string value)>;

// Visits each record. The checksum is verified last, so the records can be trusted only once this has
// succeeded. It refuses a backup that is unfinished, damaged, or from a newer release.
absl::StatusOr<Summary> ReadArchive(const std::filesystem::path& folder, RecordVisitor visit);

}  // namespace waybill::backup
