#include "broker/storage/store/rocksdb_coding.h"

#include <rocksdb/file_checksum.h>

#include <bit>

namespace waybill::store {

std::string_view ByteReader::Bytes(uint64_t size) {
  if (size > rest_.size()) {
    ok_ = false;
    return rest_ = {};
  }
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return bytes;
}

uint64_t ByteReader::Fixed(size_t size) {
  const std::string_view bytes = Bytes(size);
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return number;
}

uint64_t ByteReader::Varint() {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = Fixed(1);
    number |= (byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  ok_ = false;
  return 0;
}

void AppendFixed(std::string& bytes, uint64_t number, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8 * i));
}

void AppendVarint(std::string& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

uint32_t MaskedCrc32c(std::string_view bytes) {
  const auto generator = rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  generator->Update(bytes.data(), bytes.size());
  generator->Finalize();
  const std::string big_endian = generator->GetChecksum();
  const std::string little_endian(big_endian.rbegin(), big_endian.rend());
  return std::rotr(static_cast<uint32_t>(ByteReader(little_endian).Fixed(4)), 15) + 0xa282ead8U;
}

}  // namespace waybill::store
