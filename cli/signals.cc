#include "cli/signals.h"

#include <atomic>

namespace waybill::cli {
namespace {

std::atomic<bool> stop_requested = false;

}  // namespace

void CatchStopSignals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool StopRequested() { return stop_requested; }

SignalQueue::SignalQueue(std::initializer_list<int> signals) {
  sigemptyset(&signals_);
  for (const int signal : signals) sigaddset(&signals_, signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

int SignalQueue::Next() const {
  int signal = 0;
  sigwait(&signals_, &signal);
  return signal;
}

}  // namespace waybill::cli
