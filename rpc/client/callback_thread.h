#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "rpc/client/call_state.h"

namespace waybill::internal {

// Runs the callbacks of ended calls, in order, so that users' code never holds up the network.
class CallbackThread {
 public:
  CallbackThread() = default;
  CallbackThread(const CallbackThread&) = delete;
  CallbackThread& operator=(const CallbackThread&) = delete;
  // Runs what is left first.
  ~CallbackThread();

  void Post(EndedCalls calls);
  // Waits until every callback posted so far has run.
  void Drain();
  // Blocks while `limit` callbacks or more wait to run. On the callback thread it returns at once, because
  // that thread would wait for itself.
  bool AwaitBacklogBelow(size_t limit, Clock::time_point deadline);

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  EndedCalls calls_;
  std::atomic<size_t> backlog_ = 0;
  bool running_ = false;
  bool stopping_ = false;
  std::thread thread_{[this] { Run(); }};
};

}  // namespace waybill::internal
