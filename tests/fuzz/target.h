#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

// Each target defines it, and libFuzzer or replay.cc calls it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace waybill::fuzz {

inline std::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void Require(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::cerr << otherwise << "\n";
  std::abort();
}

}  // namespace waybill::fuzz
