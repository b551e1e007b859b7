#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace waybill::sql {

// Shuts a driver's socket down when a call into the driver takes too long, which makes that call return.
// ODBC's own timeout and SQLCancel() both need the server to act.
class SocketWatchdog {
 public:
  // Calls `log_in`, and watches the TCP connection to `port` that has appeared meanwhile, since ODBC does not
  // tell its socket. Gives null if there is none, as with a Unix socket.
  static absl::StatusOr<std::unique_ptr<SocketWatchdog>> ForSocketOpenedBy(
      absl::FunctionRef<absl::Status()> log_in, int port, absl::Duration timeout);

  // Takes over the descriptor.
  SocketWatchdog(int socket, absl::Duration timeout) : socket_(socket), timeout_(timeout) {}
  SocketWatchdog(const SocketWatchdog&) = delete;
  SocketWatchdog& operator=(const SocketWatchdog&) = delete;
  ~SocketWatchdog();

  // Starts the timeout.
  void Arm();
  // UNAVAILABLE if the socket has been shut down.
  absl::Status Disarm();

 private:
  using Clock = std::chrono::steady_clock;

  void Run();

  const int socket_;
  const absl::Duration timeout_;
  std::mutex mutex_;
  std::condition_variable stop_;
  std::optional<Clock::time_point> deadline_;
  bool has_fired_ = false;
  bool stopping_ = false;
  std::thread thread_{[this] { Run(); }};
};

}  // namespace waybill::sql
