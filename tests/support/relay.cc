#include "tests/support/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <utility>

namespace waybill::test_support {

// One client's connection and its continuation to the target, with a thread for each direction.
class Relay::Link {
 public:
  Link(Descriptor client, Descriptor server) : client_(std::move(client)), server_(std::move(server)) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { Close(); }

  void Swallow() { swallowing_ = true; }

 private:
  void Pass(const Descriptor& from, const Descriptor& to) const {
    const int on = 1;
    setsockopt(to.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    std::array<char, size_t{64} << 10> buffer{};
    while (true) {
      const ssize_t size = recv(from.get(), buffer.data(), buffer.size(), 0);
      if (size <= 0) break;
      if (!swallowing_ && !to.Send({buffer.data(), static_cast<size_t>(size)})) break;
    }
    if (!swallowing_) Close();
  }

  void Close() const {
    shutdown(client_.get(), SHUT_RDWR);
    shutdown(server_.get(), SHUT_RDWR);
  }

  const Descriptor client_;
  const Descriptor server_;
  std::atomic<bool> swallowing_ = false;
  std::jthread up_{[this] { Pass(client_, server_); }};
  std::jthread down_{[this] { Pass(server_, client_); }};
};

Relay::Relay(std::string target) : target_(std::move(target)) {
  port_.Listen();
  acceptor_ = std::thread([this] { Accept(); });
}

Relay::~Relay() {
  shutdown(port_.socket().get(), SHUT_RDWR);
  acceptor_.join();
}

void Relay::Accept() {
  while (true) {
    Descriptor client(accept4(port_.socket().get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client.get() < 0 && errno != ECONNABORTED && errno != EINTR) return;
    const std::scoped_lock lock(mutex_);
    if (client.get() < 0 || refusing_) continue;
    Descriptor server = ConnectToLoopback(target_);
    if (server.get() < 0) continue;
    ++connections_;
    links_.emplace_back(std::move(client), std::move(server));
  }
}

void Relay::Cut() {
  const std::scoped_lock lock(mutex_);
  links_.clear();
}

void Relay::Swallow() {
  const std::scoped_lock lock(mutex_);
  for (Link& link : links_) link.Swallow();
}

}  // namespace waybill::test_support
