#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace waybill::plain_grpc {

using Clock = std::chrono::steady_clock;

// Passes tasks to a CallThread from any other thread. Callbacks share it, since they may outlive that thread.
//
// Each connection's tasks keep their order, and connections take turns. A task may block for a moment, as
// when it fetches a schema, so thousands of one caller's tasks must not run before another's first.
class TaskQueue {
 public:
  struct Task {
    // Any number that tells connections apart.
    size_t connection = 0;
    // The task is dropped if the call with this number has finished.
    uint64_t call_number = 0;
    std::function<void()> run;
  };

  // Ignored once the queue is closed.
  void Push(Task task) {
    {
      const std::scoped_lock lock(mutex_);
      if (closed_) return;
      std::list<Task>& waiting = by_connection_[task.connection];
      waiting.push_back(std::move(task));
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

  // Waits for a task until the deadline, and replaces `tasks` with the next one of each connection. False
  // once the queue is closed and empty.
  bool PopRound(Clock::time_point deadline, std::vector<Task>& tasks) {
    tasks.clear();
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return closed_ || !by_connection_.empty(); });
    for (auto& [connection, waiting] : by_connection_) {
      tasks.push_back(std::move(waiting.front()));
      waiting.pop_front();
    }
    std::erase_if(by_connection_, [](const auto& entry) { return entry.second.empty(); });
    return !closed_ || !by_connection_.empty();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<size_t, std::list<Task>> by_connection_;
  bool closed_ = false;
};

}  // namespace waybill::plain_grpc
