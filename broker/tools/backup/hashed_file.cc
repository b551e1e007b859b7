#include "broker/tools/backup/hashed_file.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <cerrno>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/store/descriptor.h"

namespace waybill::backup {

namespace fs = std::filesystem;

absl::Status FileError(int error, const char* action, const fs::path& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " \"", path.string(), "\""));
}

absl::Status SyncFolder(const fs::path& folder) {
  const store::Descriptor opened(folder, O_RDONLY | O_DIRECTORY);
  return opened && ::fsync(opened.fd()) == 0 ? absl::OkStatus() : FileError(errno, "write in", folder);
}

HashedFile::HashedFile(fs::path path, std::FILE* file)
    : path_(std::move(path)), file_(file, std::fclose), hash_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit_ex(hash_.get(), EVP_sha256(), nullptr);
}

absl::StatusOr<HashedFile> HashedFile::Create(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  std::FILE* file = descriptor < 0 ? nullptr : ::fdopen(descriptor, "wb");
  if (file == nullptr) return FileError(errno, "create", path);
  return HashedFile(path, file);
}

absl::StatusOr<HashedFile> HashedFile::Open(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) return FileError(error.value(), "read", path);
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return FileError(errno, "read", path);
  HashedFile opened(path, file);
  opened.bytes_left_ = size;
  return opened;
}

absl::Status HashedFile::Write(std::string_view bytes) {
  EVP_DigestUpdate(hash_.get(), bytes.data(), bytes.size());
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size();
  return written ? absl::OkStatus() : FileError(errno, "write", path_);
}

absl::Status HashedFile::Sync() {
  if (std::fflush(file_.get()) != 0 || ::fsync(::fileno(file_.get())) != 0)
    return FileError(errno, "write", path_);
  return SyncFolder(path_.parent_path());
}

absl::StatusOr<std::string> HashedFile::Read(uint64_t size) {
  const auto too_short = [&] {
    return absl::DataLossError(absl::StrCat("\"", path_.string(), "\" ends too soon"));
  };
  if (size > bytes_left_) return too_short();
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, file_.get()) != size)
    return std::ferror(file_.get()) != 0 ? FileError(errno, "read", path_) : too_short();
  bytes_left_ -= size;
  EVP_DigestUpdate(hash_.get(), bytes.data(), size);
  return bytes;
}

std::string HashedFile::Sha256() {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal_ex(hash_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

}  // namespace waybill::backup
