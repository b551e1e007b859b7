#include "rpc/transport/framed/poller.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <system_error>

namespace waybill::transport {

// Makes a system call only to wake a poller that sleeps.
class Poller::EventWaker final : public Waker {
 public:
  void Wake() override {
    if (state_.exchange(State::kWoken) == State::kSleeping) eventfd_write(event_.get(), 1);
  }

  int fd() const { return event_.get(); }
  // Returns false if it has been woken since EndSleep().
  bool BeginSleep() { return state_.exchange(State::kSleeping) != State::kWoken; }
  void EndSleep() { state_.exchange(State::kRunning); }

 private:
  enum class State : uint8_t { kRunning, kSleeping, kWoken };

  const FileDescriptor event_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<State> state_ = State::kRunning;
};

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)), waker_(std::make_shared<EventWaker>()) {
  if (!epoll_.valid() || waker_->fd() < 0) throw std::system_error(errno, std::generic_category());
  // Edge-triggered, so that it need not be read.
  if (!Add(waker_->fd(), EPOLLIN | EPOLLET, 0)) throw std::system_error(errno, std::generic_category());
}

bool Poller::Control(int operation, int fd, uint32_t events, uint64_t token) const {
  epoll_event event{.events = events, .data = {.u64 = token}};
  return epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
}

std::span<const epoll_event> Poller::Wait(std::chrono::milliseconds timeout) {
  const bool sleeps = timeout.count() > 0 && waker_->BeginSleep();
  const int timeout_ms = sleeps ? static_cast<int>(std::min<int64_t>(timeout.count(), INT_MAX)) : 0;
  if (!sleeps) waker_->EndSleep();
  const int count = epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), timeout_ms);
  waker_->EndSleep();
  return std::span(events_).first(std::max(count, 0));
}

std::shared_ptr<Waker> Poller::waker() const { return waker_; }

}  // namespace waybill::transport
