#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace waybill::wire {

// FNV-1a, 64 bits. It is stored and it places keys, so it must be the same on every node and in every
// release, which no library hash promises.
inline uint64_t Digest(std::initializer_list<std::string_view> parts) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const std::string_view part : parts) {
    for (const char byte : part) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return hash;
}

}  // namespace waybill::wire
