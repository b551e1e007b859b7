#include "rpc/transport/acceptor.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::transport {
namespace {

// All other epoll tokens are those of connections.
constexpr uint64_t kStopToken = UINT64_MAX;
constexpr uint64_t kListenerToken = UINT64_MAX - 1;

constexpr int kBatchSize = 64;
constexpr int kRetryMs = 100;
constexpr std::chrono::minutes kWarningInterval{1};

// How long a peer may take to send its first byte. The short limit holds while descriptors are scarce or very
// many peers are silent, so that these cannot shut others out.
constexpr std::chrono::seconds kFirstByteTimeout{120};
constexpr std::chrono::seconds kShortFirstByteTimeout{1};
constexpr size_t kManySilentConnections = 1024;

}  // namespace

absl::StatusOr<std::unique_ptr<Acceptor>> Acceptor::Start(std::vector<ListeningSocket> listeners,
                                                          Callbacks callbacks) {
  std::unique_ptr<Acceptor> acceptor(new Acceptor(std::move(listeners), std::move(callbacks)));
  bool watching = acceptor->Watch(acceptor->stop_event_.get(), EPOLLIN, kStopToken);
  // Edge-triggered, since a listener stays readable for as long as accepting fails.
  for (const ListeningSocket& listener : acceptor->listeners_)
    watching = watching && acceptor->Watch(listener.fd(), EPOLLIN | EPOLLET, kListenerToken);
  if (!watching) return absl::ErrnoToStatus(errno, "cannot wait for connections");
  acceptor->thread_ = std::thread(&Acceptor::Run, acceptor.get());
  return acceptor;
}

Acceptor::Acceptor(std::vector<ListeningSocket> listeners, Callbacks callbacks)
    : listeners_(std::move(listeners)),
      callbacks_(std::move(callbacks)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {}

Acceptor::~Acceptor() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_event_.get(), 1);
  thread_.join();
}

bool Acceptor::Watch(int fd, uint32_t events, uint64_t token) const {
  epoll_event event{.events = events, .data = {.u64 = token}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
}

void Acceptor::Run() {
  pthread_setname_np(pthread_self(), "wb-accept");
  std::array<epoll_event, kBatchSize> events{};
  while (true) {
    const int idle_ms = failing_ || !silent_.empty() ? kRetryMs : -1;
    const int count = epoll_wait(epoll_.get(), events.data(), kBatchSize, has_backlog_ ? 0 : idle_ms);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      if (event.data.u64 == kStopToken) return;
      if (event.data.u64 != kListenerToken) OnReadable(event.data.u64);
    }
    // A full batch may have left out connections that have spoken.
    if (count < kBatchSize) CloseOverdue();
    has_backlog_ = failing_ = false;
    for (const ListeningSocket& listener : listeners_) AcceptBatch(listener);
  }
}

void Acceptor::AcceptBatch(const ListeningSocket& listener) {
  for (int i = 0; i < kBatchSize; ++i) {
    FileDescriptor socket(accept4(listener.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket.valid() && errno == EAGAIN) return;
    if (!socket.valid() && errno == ECONNABORTED) continue;
    if (!socket.valid() || !Watch(socket.get(), EPOLLIN, ++last_token_))
      return OnAcceptFailed(listener, errno);
    silent_[last_token_] = {.connection = {.socket = std::move(socket), .listener = &listener},
                            .accepted_at = Clock::now()};
  }
  has_backlog_ = true;
}

void Acceptor::OnAcceptFailed(const ListeningSocket& listener, int error) {
  failing_ = true;
  if (!callbacks_.on_warning || Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + kWarningInterval;
  callbacks_.on_warning(absl::StrCat("cannot accept connections on ", listener.address(), ": ",
                                     std::generic_category().message(error), "; trying again"));
}

void Acceptor::OnReadable(uint64_t token) {
  NewConnection& connection = silent_.at(token).connection;
  const ssize_t peeked = recv(connection.socket.get(), &connection.first_byte, 1, MSG_PEEK);
  if (peeked < 0 && errno == EAGAIN) return;
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, connection.socket.get(), nullptr);
  if (peeked > 0) callbacks_.on_connection(std::move(connection));
  silent_.erase(token);
}

void Acceptor::CloseOverdue() {
  const Clock::time_point now = Clock::now();
  while (!silent_.empty()) {
    const SilentConnection& oldest = silent_.begin()->second;
    const bool crowded = failing_ || silent_.size() > kManySilentConnections;
    if (now - oldest.accepted_at < (crowded ? kShortFirstByteTimeout : kFirstByteTimeout)) return;
    // Closing alone leaves it in the epoll set while a forked child still has a copy.
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, oldest.connection.socket.get(), nullptr);
    silent_.erase(silent_.begin());
  }
}

}  // namespace waybill::transport
