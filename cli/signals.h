#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>

namespace waybill::cli {

// From now on the first SIGINT or SIGTERM only makes StopRequested() true. A repeat ends the process.
void CatchStopSignals();
bool StopRequested();

// How often a command that has caught them must call StopRequested().
inline constexpr std::chrono::milliseconds kStopCheckInterval{200};

// Holds signals back until Next() asks for one. Make it before any thread, since threads inherit that.
class SignalQueue {
 public:
  SignalQueue(std::initializer_list<int> signals);

  int Next() const;

 private:
  sigset_t signals_{};
};

}  // namespace waybill::cli
