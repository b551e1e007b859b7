#include "broker/storage/store/spare_file.h"

#include "broker/storage/store/descriptor.h"

namespace waybill::store {

SpareFile::SpareFile(const std::filesystem::path& folder, uint64_t bytes)
    : path_(folder / "SPARE"), full_bytes_(bytes) {
  std::error_code absent;
  const uint64_t size = std::filesystem::file_size(path_, absent);
  if (!absent) held_bytes_ = size;
}

void SpareFile::Allocate() {
  if (held_bytes_ >= full_bytes_) return;
  const Descriptor file(path_, O_RDWR | O_CREAT);
  held_bytes_ = full_bytes_;
  if (!file || ::posix_fallocate(file.fd(), 0, static_cast<off_t>(full_bytes_)) != 0) Release();
}

void SpareFile::Release() {
  if (std::exchange(held_bytes_, 0) > 0) ::unlink(path_.c_str());
}

}  // namespace waybill::store
