#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "rpc/transport/local_connection.h"
#include "waybill/client_options.h"

namespace waybill::transport {

inline constexpr std::chrono::milliseconds kDefaultHeartbeatTimeout{10'000};

enum class Protocol : uint8_t { kGrpc, kFramed, kLocal };

// Where to dial, and how.
struct Target {
  std::string address{};
  Protocol protocol = Protocol::kGrpc;
  // For kGrpc.
  TlsOptions tls{};
  // For kLocal.
  LocalConnector connector{};
  std::chrono::milliseconds connect_timeout{5000};
  // The stream ends once its peer has been silent for this long.
  std::chrono::milliseconds heartbeat_timeout = kDefaultHeartbeatTimeout;
};

// Of several addresses with commas between them, each attempt gets the next, and shorter timeouts.
Target TargetOfAttempt(const std::string& addresses, size_t attempt,
                       std::chrono::milliseconds heartbeat_timeout = kDefaultHeartbeatTimeout);

}  // namespace waybill::transport
