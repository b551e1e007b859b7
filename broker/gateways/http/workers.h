#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace waybill::http {

// Threads for what may block, started as they are needed. Thread-safe. Each connection has at most one job
// here, which bounds the queue.
class Workers {
 public:
  ~Workers() { Stop(); }

  // Does nothing after Stop().
  void Post(std::function<void()> job);
  // Waits for the running jobs, and drops the others.
  void Stop();

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool stopped_ = false;
};

}  // namespace waybill::http
