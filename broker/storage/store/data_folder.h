#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "broker/storage/store/descriptor.h"

namespace waybill::store {

// A folder that belongs to Waybill, locked by one process for as long as this object lasts.
class DataFolder {
 public:
  struct Space {
    uint64_t total_bytes = 0;
    uint64_t free_bytes = 0;
  };

  // Creates the folder if need be. FAILED_PRECONDITION if another broker has locked it, or if it has
  // somebody else's files.
  static absl::StatusOr<DataFolder> OpenOrCreate(const std::filesystem::path& path);

  // Locks a folder that exists, and changes nothing in it.
  static absl::StatusOr<DataFolder> Lock(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }

  // Of the whole file system. Zero if it does not answer.
  Space DiskSpace() const;

 private:
  DataFolder(std::filesystem::path path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  absl::Status MarkAsOurs() const;

  std::filesystem::path path_;
  Descriptor lock_;
};

// Files with such names as "000012.log", by number.
using NumberedFiles = std::map<uint64_t, std::filesystem::path>;
absl::StatusOr<NumberedFiles> ListNumberedFiles(const std::filesystem::path& folder,
                                                std::string_view extension);

// For a folder, this makes the names in it durable.
absl::Status SyncFile(const std::filesystem::path& path);

std::string Quoted(const std::filesystem::path& path);

// `cannot ACTION "PATH"`, and why.
absl::Status FileError(int error, const char* action, const std::filesystem::path& path);

// DATA_LOSS, with the cause and what an operator can do about it.
absl::Status NeedsRepair(const std::filesystem::path& folder, const std::string& cause);

}  // namespace waybill::store
