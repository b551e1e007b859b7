#pragma once

#include <cstdint>
#include <filesystem>

namespace waybill::store {

// The file SPARE, which only takes up room. Releasing it lets the store open, commit erasures and compact on
// a disk that is otherwise full to the last byte.
class SpareFile {
 public:
  SpareFile(const std::filesystem::path& folder, uint64_t bytes);

  // Does nothing if the disk lacks the room.
  void Allocate();
  void Release();

  uint64_t full_bytes() const { return full_bytes_; }
  // What Release() would free.
  uint64_t held_bytes() const { return held_bytes_; }

 private:
  const std::filesystem::path path_;
  const uint64_t full_bytes_;
  uint64_t held_bytes_ = 0;
};

}  // namespace waybill::store
