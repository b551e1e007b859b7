// The thread that all endpoints share. Everything in this folder runs on it and never blocks, unless its
// comment says otherwise.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include "absl/time/time.h"

namespace waybill::endpoints {

using Clock = std::chrono::steady_clock;

inline absl::Duration TimeSince(Clock::time_point start) { return absl::FromChrono(Clock::now() - start); }

// Ends an operation early. The operation's callback still runs, later. Harmless after the operation has
// ended.
using Cancel = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // Runs callbacks on the calling thread until Stop().
  void Run();
  void Stop();
  // Thread-safe. Tasks run in order.
  void Post(std::function<void()> task);

 private:
  friend class Timer;
  friend class SocketWatcher;
  struct State;

  const std::unique_ptr<State> state_;
};

// Runs a callback once, unless it is cleared, set again or destroyed first.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();

  void Set(absl::Duration delay, std::function<void()> callback);
  void Clear();
  bool is_set() const;

 private:
  struct State;

  const std::unique_ptr<State> state_;
};

// Reports, until it is destroyed, whenever a socket is ready. It does not own the socket.
class SocketWatcher {
 public:
  enum class Direction { kRead, kWrite };

  SocketWatcher(EventLoop& loop, int socket, std::function<void(Direction)> on_ready);
  ~SocketWatcher();

  void Watch(bool read, bool write);

 private:
  struct State;

  const std::shared_ptr<State> state_;
};

// A member for objects that may be destroyed before their callbacks run.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  // Wraps a callback so that it does nothing once this is destroyed.
  template <typename Callback>
  auto Guard(Callback callback) const {
    return [token = std::weak_ptr(token_), callback = std::move(callback)](auto&&... arguments) mutable {
      if (!token.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  const std::shared_ptr<bool> token_ = std::make_shared<bool>();
};

}  // namespace waybill::endpoints
