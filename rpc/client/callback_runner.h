#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "rpc/client/call_state.h"
#include "rpc/common/flusher.h"
#include "rpc/common/spinning_condition.h"

namespace waybill::internal {

// Runs the callbacks of ended calls, in order. It has a thread for that, so that users' code never holds up
// the network, unless they are to run inline.
class CallbackRunner {
 public:
  CallbackRunner(std::shared_ptr<Flusher> flusher, bool run_inline);
  CallbackRunner(const CallbackRunner&) = delete;
  CallbackRunner& operator=(const CallbackRunner&) = delete;
  // Runs what is left first.
  ~CallbackRunner();

  void Post(EndedCalls calls);
  // For the I/O thread.
  void RunInline();
  // From now on no I/O thread runs inline callbacks, so the thread that posts them does.
  void OnClosed() { closed_ = true; }
  // Whether this thread is running a callback that is one of several.
  bool IsRunningBatchHere() const;
  // Waits until every callback posted so far has run.
  void Drain();
  // Blocks while `limit` callbacks or more wait to run. On the thread that runs them it returns at once,
  // because that thread would wait for itself.
  bool AwaitBacklogBelow(size_t limit, Clock::time_point deadline);

 private:
  void Run();
  void RunPosted(std::unique_lock<std::mutex>& lock);

  const std::shared_ptr<Flusher> flusher_;
  std::mutex mutex_;
  SpinningCondition posted_;
  std::condition_variable ran_;
  EndedCalls calls_;
  std::atomic<size_t> backlog_ = 0;
  std::atomic<bool> closed_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace waybill::internal
