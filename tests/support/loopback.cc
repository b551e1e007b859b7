#include "tests/support/loopback.h"

#include <netinet/in.h>

#include <cstdint>
#include <stdexcept>

namespace waybill::test_support {
namespace {

constexpr std::string_view kHost = "127.0.0.1:";

Descriptor TcpSocket() {
  return Descriptor(Checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

sockaddr_in Endpoint(int port) {
  sockaddr_in endpoint{};
  endpoint.sin_family = AF_INET;
  endpoint.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  endpoint.sin_port = htons(static_cast<uint16_t>(port));
  return endpoint;
}

}  // namespace

LoopbackPort::LoopbackPort() : socket_(TcpSocket()) {
  // With this a server may bind the port by its number, as long as this socket does not listen.
  const int on = 1;
  Checked(setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  sockaddr_in endpoint = Endpoint(0);
  socklen_t size = sizeof endpoint;
  Checked(bind(socket_.get(), reinterpret_cast<sockaddr*>(&endpoint), size), "bind");
  Checked(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&endpoint), &size), "getsockname");
  address_ = std::string(kHost) + std::to_string(ntohs(endpoint.sin_port));
}

void LoopbackPort::Listen() const { Checked(listen(socket_.get(), SOMAXCONN), "listen"); }

Descriptor ConnectToLoopback(std::string_view address) {
  if (!address.starts_with(kHost)) throw std::invalid_argument("not on loopback: " + std::string(address));
  const sockaddr_in endpoint = Endpoint(std::stoi(std::string(address.substr(kHost.size()))));
  Descriptor connection = TcpSocket();
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&endpoint), sizeof endpoint) < 0) return {};
  return connection;
}

}  // namespace waybill::test_support
