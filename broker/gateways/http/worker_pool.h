#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace boost::asio {
class thread_pool;
}  // namespace boost::asio

namespace waybill::http {

// Runs jobs that may block, on threads that start when they are needed. Thread-safe.
//
// Jobs that may block on the same thing, such as one destination or one node, form a group. A group gets only
// some of the threads, so when it is stuck the other groups go on.
class WorkerPool {
 public:
  static constexpr size_t kMaxThreads = 128;
  static constexpr size_t kMaxThreadsPerGroup = 16;

  WorkerPool();
  ~WorkerPool();

  // The job must not throw. After Stop() it is dropped.
  void Post(const std::string& group, std::function<void()> job);
  // How many of the group's jobs have not started.
  size_t QueueLength(const std::string& group) const;
  // Waits for the running jobs, and drops the others.
  void Stop();

 private:
  struct Group {
    size_t threads = 0;
    // Whether one of those has yet to start.
    bool is_adding_thread = false;
    std::deque<std::function<void()>> queue;
  };

  void AddThreadIfNeeded(const std::string& name, Group& group);
  void RunGroup(const std::string& name, bool is_new);

  const std::unique_ptr<boost::asio::thread_pool> pool_;
  mutable std::mutex mutex_;
  std::map<std::string, Group> groups_;
  std::vector<std::jthread> threads_;
  // The sum of the groups' `threads`.
  size_t threads_wanted_ = 0;
  bool stopped_ = false;
};

}  // namespace waybill::http
