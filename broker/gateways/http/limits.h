// The limits of one HTTP listener. docs/http.md states them.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace waybill::http {

// At most a quarter of the process's file descriptors, so that HTTP clients cannot starve the store or the
// broker's other port.
inline size_t MaxConnections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(files.rlim_cur / 4, 2000);
}

// Requests that wait for a result or read a stream. They are fewer, so that they leave connections for other
// requests.
inline size_t MaxWaitingRequests() { return MaxConnections() * 3 / 4; }
// Requests that wait for their turn to ask one other node.
inline constexpr size_t kMaxQueuedPerNode = 100;

inline constexpr size_t kMaxHeadBytes = size_t{32} << 10;
inline constexpr size_t kMaxHeaders = 100;
// The limit for a body is the size of the largest message, but never less than this.
inline constexpr size_t kMinBodyLimit = size_t{1} << 20;
// All bodies together may take this many times that limit. A small body is accepted regardless.
inline constexpr size_t kMaxFullBodies = 4;
inline constexpr size_t kSmallBodyBytes = size_t{64} << 10;

inline constexpr size_t kMinBytesPerSecond = size_t{8} << 10;

struct Timeouts {
  // How far a client may fall behind kMinBytesPerSecond, and how long it may take to start its first request.
  std::chrono::milliseconds lag = std::chrono::seconds(10);
  // How long a connection may be idle between requests.
  std::chrono::milliseconds idle = std::chrono::seconds(75);
  // How long a streamed response may be silent before it gets a heartbeat.
  std::chrono::milliseconds heartbeat = std::chrono::seconds(15);
};

}  // namespace waybill::http
