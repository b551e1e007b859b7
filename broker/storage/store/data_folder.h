#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/descriptor.h"

namespace waybill::store {

// A folder that belongs to Waybill, held by one broker for as long as this object lasts.
class DataFolder {
 public:
  struct Space {
    uint64_t total_bytes = 0;
    uint64_t free_bytes = 0;
  };

  // Creates the folder if need be. FAILED_PRECONDITION if another broker holds it, or if it has
  // somebody else's files.
  static absl::StatusOr<DataFolder> Claim(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }

  // The files with such an extension as ".log" that were there when the folder was claimed.
  std::vector<std::filesystem::path> Found(std::string_view extension) const;

  // Of the whole file system. Zero if it does not answer.
  Space Measure() const;

 private:
  DataFolder(std::filesystem::path path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  absl::Status List();
  absl::Status Mark() const;

  std::filesystem::path path_;
  Descriptor lock_;
  std::vector<std::filesystem::path> found_;
};

}  // namespace waybill::store
