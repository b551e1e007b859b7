// What one HTTP listener takes. docs/http.md states these.
#pragma once

#include <chrono>
#include <cstddef>

namespace waybill::http {

inline constexpr size_t kMaxConnections = 2000;
// Fewer, so that long polls always leave room for other requests.
inline constexpr size_t kMaxWaits = 1500;

inline constexpr size_t kMaxHeadBytes = size_t{32} << 10;
inline constexpr size_t kMaxHeaders = 100;
// A body may have the size of the largest message, or this if that is less.
inline constexpr size_t kLeastBodyLimit = size_t{1} << 20;
// All bodies together may be this many times that limit. Small ones are taken regardless.
inline constexpr size_t kLargestBodiesAtOnce = 4;
inline constexpr size_t kSmallBodyBytes = size_t{64} << 10;

// How far a client may fall behind the slowest rate.
inline constexpr std::chrono::seconds kPatience{10};
inline constexpr size_t kSlowestBytesPerSecond = size_t{8} << 10;
inline constexpr std::chrono::seconds kIdleTime{75};

}  // namespace waybill::http
