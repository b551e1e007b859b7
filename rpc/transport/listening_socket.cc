#include "rpc/transport/listening_socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace waybill::transport {
namespace {

using Sockets = std::vector<ListeningSocket>;

constexpr std::string_view kUnixScheme = "unix:";

absl::Status CannotListen(const std::string& address, const std::string& why) {
  return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, ": ", why));
}

absl::Status CannotListen(const std::string& address, int error) {
  return CannotListen(address, absl::StrCat(std::generic_category().message(error),
                                            error == EADDRINUSE ? "; is another broker running?" : ""));
}

FileDescriptor NewSocket(int family) {
  return FileDescriptor(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

bool BindAndListen(const FileDescriptor& socket, const sockaddr* name, socklen_t size) {
  return socket.valid() && bind(socket.get(), name, size) == 0 && listen(socket.get(), SOMAXCONN) == 0;
}

absl::StatusOr<Sockets> ListenOnPath(const std::string& address) {
  const std::string path = address.substr(kUnixScheme.size());
  sockaddr_un name{};
  name.sun_family = AF_UNIX;
  if (path.size() >= sizeof(name.sun_path)) return CannotListen(address, ENAMETOOLONG);
  path.copy(name.sun_path, path.size());
  const auto* generic_name = reinterpret_cast<const sockaddr*>(&name);

  // A process that was killed leaves its socket file behind.
  const FileDescriptor probe = NewSocket(AF_UNIX);
  const bool refused = connect(probe.get(), generic_name, sizeof(name)) != 0 && errno == ECONNREFUSED;
  if (std::error_code ignored; refused && std::filesystem::is_socket(path, ignored)) unlink(path.c_str());

  FileDescriptor socket = NewSocket(AF_UNIX);
  if (!BindAndListen(socket, generic_name, sizeof(name))) return CannotListen(address, errno);
  Sockets sockets;
  sockets.emplace_back(std::move(socket), address);
  return sockets;
}

// In network byte order.
in_port_t& PortIn(sockaddr& name) {
  return name.sa_family == AF_INET ? reinterpret_cast<sockaddr_in&>(name).sin_port
                                   : reinterpret_cast<sockaddr_in6&>(name).sin6_port;
}

// Appends a socket for each address of `host` that can be bound. Returns the last errno, or 0.
int ListenOnEach(addrinfo* candidates, const std::string& host, Sockets& sockets) {
  constexpr int kOn = 1;
  constexpr int kOff = 0;
  int error = 0;
  in_port_t port = PortIn(*candidates->ai_addr);
  for (addrinfo* each = candidates; each != nullptr; each = each->ai_next) {
    PortIn(*each->ai_addr) = port;
    FileDescriptor socket = NewSocket(each->ai_family);
    if (socket.valid()) {
      setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof(kOn));
      if (each->ai_family == AF_INET6)
        setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &kOff, sizeof(kOff));
    }
    if (!BindAndListen(socket, each->ai_addr, each->ai_addrlen)) {
      error = errno;
      // Another process on the first address would get the clients that are meant for this one.
      if (error == EADDRINUSE && sockets.empty()) break;
      continue;
    }
    getsockname(socket.get(), each->ai_addr, &each->ai_addrlen);
    port = PortIn(*each->ai_addr);
    sockets.emplace_back(std::move(socket), absl::StrCat(host, ":", ntohs(port)));
  }
  return error;
}

// Errors name `address`, and the sockets are named after its host. `node` is what is looked up.
absl::StatusOr<Sockets> ListenOnPort(const std::string& address, const std::string& node) {
  const size_t colon = address.rfind(':');
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(node.c_str(), address.substr(colon + 1).c_str(), &hints, &found))
    return CannotListen(address, gai_strerror(error));
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  Sockets sockets;
  const int error = ListenOnEach(found, address.substr(0, colon), sockets);
  if (sockets.empty()) return CannotListen(address, error);
  return sockets;
}

}  // namespace

absl::StatusOr<std::vector<ListeningSocket>> ListeningSocket::Open(const std::string& address) {
  if (address.starts_with(kUnixScheme)) return ListenOnPath(address);
  const std::string host = address.substr(0, address.rfind(':'));
  // As with any gRPC server, either wildcard means both IPv6 and IPv4, or IPv4 on a machine without IPv6.
  if (host == "0.0.0.0" || host == "[::]")
    return ListenOnPort(address, NewSocket(AF_INET6).valid() ? "::" : "0.0.0.0");
  return ListenOnPort(address, std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]")));
}

ListeningSocket::~ListeningSocket() {
  if (socket_.valid() && is_unix()) unlink(address_.substr(kUnixScheme.size()).c_str());
}

bool ListeningSocket::is_unix() const { return address_.starts_with(kUnixScheme); }

}  // namespace waybill::transport
