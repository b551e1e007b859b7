// The encodings that RocksDB's logs, manifests and tables share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace waybill::store {

// Reads numbers and strings from bytes that may be damaged. Past the end it gives zeros and empty strings,
// and ok() is false from then on.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(uint64_t size);
  // A little-endian number of `size` bytes.
  uint64_t Fixed(size_t size);
  uint64_t Varint();
  std::string_view LengthPrefixed() { return Bytes(Varint()); }

  std::string_view rest() const { return rest_; }
  bool ok() const { return ok_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

void AppendFixed(std::string& bytes, uint64_t number, size_t size);
void AppendVarint(std::string& bytes, uint64_t number);

// A CRC-32C in the form in which RocksDB stores it.
uint32_t MaskedCrc32c(std::string_view bytes);

// A stored key is the user's key, then a type (1 byte) and a sequence number (7 bytes).
inline constexpr size_t kKeySuffixBytes = 8;
inline std::string_view UserKey(std::string_view stored_key) {
  return stored_key.substr(0, stored_key.size() - kKeySuffixBytes);
}

// The first key after `key`.
inline std::string KeyAfter(std::string_view key) { return std::string(key) + '\0'; }

}  // namespace waybill::store
