#include "rpc/transport/listen_check.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace waybill::transport {
namespace {

absl::Status CannotListen(const std::string& address, const std::string& why) {
  return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, ": ", why));
}

absl::Status CannotListen(const std::string& address, int error) {
  return CannotListen(address, absl::StrCat(std::generic_category().message(error),
                                            error == EADDRINUSE ? "; is another broker running?" : ""));
}

absl::Status CheckUnixSocket(const std::string& address, absl::string_view path) {
  sockaddr_un name{};
  name.sun_family = AF_UNIX;
  if (path.size() >= sizeof(name.sun_path)) return CannotListen(address, ENAMETOOLONG);
  path.copy(name.sun_path, path.size());
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup closer = [probe] { close(probe); };
  const bool answered = connect(probe, reinterpret_cast<const sockaddr*>(&name), sizeof(name)) == 0;
  return answered ? CannotListen(address, EADDRINUSE) : absl::OkStatus();
}

absl::Status CheckPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(absl::string_view(address).substr(0, colon), "["), "]"));
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found)) {
    return CannotListen(address, gai_strerror(error));
  }
  const int probe = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup closer = [&] {
    close(probe);
    freeaddrinfo(found);
  };
  const int reuse = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));
  return bind(probe, found->ai_addr, found->ai_addrlen) == 0 ? absl::OkStatus()
                                                             : CannotListen(address, errno);
}

}  // namespace

absl::Status CheckFree(const std::string& address) {
  absl::string_view path = address;
  return absl::ConsumePrefix(&path, "unix:") ? CheckUnixSocket(address, path) : CheckPort(address);
}

}  // namespace waybill::transport
