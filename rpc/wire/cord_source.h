#pragma once

#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace waybill::wire {

// The argument for absl::Cord's constructor or Append() that takes over a string's buffer. Those overloads
// are templates that are compiled into Abseil's library, and since version 18 clang names them differently
// from g++. So with that compiler the bytes are copied.
#if defined(__clang__) && __clang_major__ >= 18
inline absl::string_view CordSource(std::string&& bytes) { return bytes; }
#else
inline std::string&& CordSource(std::string&& bytes) { return std::move(bytes); }
#endif

}  // namespace waybill::wire
