#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::transport {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;
};
using SocketAddresses = std::vector<SocketAddress>;

// Whether `address` is HOST:PORT, [IPV6]:PORT or unix:PATH. Only gRPC knows its other forms.
bool IsSocketAddress(const std::string& address);

enum class Lookup : bool { kNumericOnly, kMayBlock };

// For an address of one of those forms. With kNumericOnly, a host name gives NOT_FOUND.
absl::StatusOr<SocketAddresses> Resolve(const std::string& address, Lookup lookup);

}  // namespace waybill::transport
