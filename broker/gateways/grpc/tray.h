#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace waybill::plain_grpc {

using Clock = std::chrono::steady_clock;

// Work for a desk's thread, from any other. Callbacks share it, since they may outlive the desk.
class Tray {
 public:
  struct Task {
    // The task is dropped if this conversation has ended.
    uint64_t conversation = 0;
    std::function<void()> run;
  };

  // Ignored once the tray is closed.
  void Put(Task task) {
    {
      const std::scoped_lock lock(mutex_);
      if (closed_) return;
      tasks_.push_back(std::move(task));
    }
    changed_.notify_one();
  }

  void Close() {
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
    }
    changed_.notify_one();
  }

  // Replaces `tasks` with what has come by the deadline. False if no more will come.
  bool Take(Clock::time_point deadline, std::vector<Task>& tasks) {
    tasks.clear();
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return closed_ || !tasks_.empty(); });
    tasks.swap(tasks_);
    return !closed_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Task> tasks_;
  bool closed_ = false;
};

}  // namespace waybill::plain_grpc
