#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace waybill::store {

// Runs one task at a time for its owner, which meanwhile does something else. Its thread starts with the
// first.
class SyncThread {
 public:
  // Wait() must come before the next Start().
  void Start(std::function<void()> task) {
    if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
    {
      const std::scoped_lock lock(mutex_);
      task_ = std::move(task);
    }
    changed_.notify_all();
  }

  // Returns once no task is running.
  void Wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !task_; });
  }

 private:
  void Run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "wb-sync");
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return task_ != nullptr; })) {
      lock.unlock();
      task_();
      lock.lock();
      task_ = nullptr;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::function<void()> task_;
  std::jthread thread_;
};

}  // namespace waybill::store
