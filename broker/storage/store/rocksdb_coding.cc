#include "broker/storage/store/rocksdb_coding.h"

#include <isa-l/crc.h>

#include <bit>

// Distributions build RocksDB without the processor's CRC instruction, and its log's checksums then take a
// third of the store's thread. The dynamic linker binds RocksDB's own calls to this definition. Where it does
// not, RocksDB uses its own, with the same results.
namespace rocksdb::crc32c {

uint32_t Extend(uint32_t crc, const char* data, size_t size) {
  // ISA-L only reads the data.
  return ~crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(data)), static_cast<int>(size),
                      ~crc);
}

}  // namespace rocksdb::crc32c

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
  return std::rotr(rocksdb::crc32c::Extend(0, bytes.data(), bytes.size()), 15) + 0xa282ead8U;
}

}  // namespace waybill::store
