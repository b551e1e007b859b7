#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct evp_md_ctx_st;

namespace waybill::backup {

// A file that is written or read once from its start, with the SHA-256 of the bytes so far.
class HashedFile {
 public:
  // Only its owner may read it. Refuses one that exists.
  static absl::StatusOr<HashedFile> Create(const std::filesystem::path& path);
  static absl::StatusOr<HashedFile> Open(const std::filesystem::path& path);

  absl::Status Write(std::string_view bytes);
  // Makes the file and its name durable.
  absl::Status Sync();

  // DATA_LOSS if it has fewer bytes left.
  absl::StatusOr<std::string> Read(uint64_t size);
  uint64_t bytes_left() const { return bytes_left_; }

  // The hash in hex. Call it once, after the last read or write.
  std::string Sha256();

 private:
  HashedFile(std::filesystem::path path, std::FILE* file);

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
  uint64_t bytes_left_ = 0;
};

// Makes the names in a folder durable.
absl::Status SyncFolder(const std::filesystem::path& folder);

// `cannot ACTION "PATH"`, and why.
absl::Status FileError(int error, const char* action, const std::filesystem::path& path);

}  // namespace waybill::backup
