#include "rpc/transport/framed/socket_address.h"

#include <netdb.h>
#include <sys/un.h>

#include <cstring>
#include <optional>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace waybill::transport {
namespace {

std::optional<std::string_view> UnixPathOf(std::string_view address) {
  constexpr std::string_view kScheme = "unix:";
  if (!address.starts_with(kScheme)) return std::nullopt;
  address.remove_prefix(kScheme.size());
  return address.starts_with("//") ? address.substr(2) : address;
}

}  // namespace

bool IsSocketAddress(const std::string& address) {
  if (const std::optional<std::string_view> path = UnixPathOf(address))
    return path->size() < sizeof(sockaddr_un::sun_path);
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == address.size()) return false;
  const bool has_host = address.starts_with('[') ? address[colon - 1] == ']' : address.find(':') == colon;
  constexpr int kMaxPort = 65'535;
  int port = 0;
  return has_host && absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 && port <= kMaxPort;
}

absl::StatusOr<SocketAddresses> Resolve(const std::string& address, Lookup lookup) {
  SocketAddresses all;
  if (const std::optional<std::string_view> path = UnixPathOf(address)) {
    auto& name = reinterpret_cast<sockaddr_un&>(all.emplace_back().storage);
    name.sun_family = AF_UNIX;
    path->copy(name.sun_path, sizeof(name.sun_path) - 1);
    all.back().size = sizeof(name);
    return all;
  }
  const size_t colon = address.rfind(':');
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV | (lookup == Lookup::kNumericOnly ? AI_NUMERICHOST : 0);
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found))
    return absl::NotFoundError(absl::StrCat("cannot resolve ", host, ": ", gai_strerror(error)));
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::memcpy(&all.emplace_back().storage, each->ai_addr, each->ai_addrlen);
    all.back().size = each->ai_addrlen;
  }
  return all;
}

}  // namespace waybill::transport
