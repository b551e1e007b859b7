#pragma once

#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>

#include "rpc/transport/file_descriptor.h"
#include "rpc/transport/waker.h"

namespace waybill::transport {

// Waits for sockets with epoll. This is not Asio, because the client library is linked statically into
// programs that may use another version of Boost.
class Poller {
 public:
  // Throws std::system_error if the process has no descriptors left.
  Poller();

  // Level-triggered. `token` is not zero. Returns false, with errno set, if the kernel refuses.
  bool Add(int fd, uint32_t events, uint64_t token) const {
    return Control(EPOLL_CTL_ADD, fd, events, token);
  }
  void Change(int fd, uint32_t events, uint64_t token) const { Control(EPOLL_CTL_MOD, fd, events, token); }
  void Remove(int fd) const { Control(EPOLL_CTL_DEL, fd, 0, 0); }

  // The result lasts until the next call. An event with the token zero comes from the waker.
  std::span<const epoll_event> Wait(std::chrono::milliseconds timeout);
  std::shared_ptr<Waker> waker() const;

 private:
  class EventWaker;

  bool Control(int operation, int fd, uint32_t events, uint64_t token) const;

  const FileDescriptor epoll_;
  const std::shared_ptr<EventWaker> waker_;
  std::array<epoll_event, 256> events_{};
};

}  // namespace waybill::transport
