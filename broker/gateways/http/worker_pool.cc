#include "broker/gateways/http/worker_pool.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <system_error>
#include <utility>

namespace waybill::http {

WorkerPool::WorkerPool() : pool_(std::make_unique<boost::asio::thread_pool>(0)) {
  threads_.emplace_back([this] { pool_->attach(); });
}

WorkerPool::~WorkerPool() { Stop(); }

void WorkerPool::Post(const std::string& group, std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  Group& state = groups_[group];
  state.queue.push_back(std::move(job));
  if (state.threads == kMaxThreadsPerGroup) return;
  ++state.threads;
  boost::asio::post(*pool_, [this, group] { RunGroup(group); });
  if (++threads_wanted_ <= threads_.size() || threads_.size() == kMaxThreads) return;
  try {
    threads_.emplace_back([this] { pool_->attach(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system allows no more threads. One of those that exist will run the job.
  }
}

// Runs one job and then queues up again, so that groups take turns when all threads are busy.
void WorkerPool::RunGroup(const std::string& name) {
  const std::function<void()> job = TakeJob(name);
  if (!job) return;
  job();
  boost::asio::post(*pool_, [this, name] { RunGroup(name); });
}

// If the group has no job left, it gives up one thread.
std::function<void()> WorkerPool::TakeJob(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return nullptr;
  Group& group = groups_.at(name);
  if (group.queue.empty()) {
    --threads_wanted_;
    if (--group.threads == 0) groups_.erase(name);
    return nullptr;
  }
  std::function<void()> job = std::move(group.queue.front());
  group.queue.pop_front();
  return job;
}

size_t WorkerPool::QueueLength(const std::string& group) const {
  const std::scoped_lock lock(mutex_);
  const auto found = groups_.find(group);
  return found == groups_.end() ? 0 : found->second.queue.size();
}

void WorkerPool::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  // Both are destroyed without the lock. That joins the threads.
  const auto dropped = std::exchange(groups_, {});
  const auto threads = std::exchange(threads_, {});
  lock.unlock();
  pool_->stop();
}

}  // namespace waybill::http
