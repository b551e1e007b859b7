#pragma once

#include <grpc/grpc.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <map>
#include <string>

namespace waybill::transport {

// A peer is pinged once it has been silent for this part of the heartbeat timeout.
inline std::chrono::milliseconds PingInterval(std::chrono::milliseconds heartbeat_timeout) {
  return heartbeat_timeout / 5;
}

// gRPC's channel arguments that ping a silent peer while a call is open, and close the connection if no
// answer comes within `timeout`. Both ends ping, and neither punishes the other for it.
inline std::map<std::string, int> KeepaliveArguments(std::chrono::milliseconds interval,
                                                     std::chrono::milliseconds timeout) {
  const auto as_int = [](std::chrono::milliseconds span) {
    return static_cast<int>(std::min<int64_t>(span.count(), INT_MAX));
  };
  return {{GRPC_ARG_KEEPALIVE_TIME_MS, as_int(interval)},
          {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, as_int(timeout)},
          // Newer releases of gRPC wait this long for a ping's answer, and by default a minute.
          {"grpc.http2.ping_timeout_ms", as_int(timeout)},
          {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
          {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 0},
          {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0}};
}

}  // namespace waybill::transport
