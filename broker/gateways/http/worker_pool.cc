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
  AddThreadIfNeeded(group, state);
}

// One thread at a time is on its way. If the jobs are quick, those that run empty the queue before it comes,
// and no further one is woken.
void WorkerPool::AddThreadIfNeeded(const std::string& name, Group& group) {
  if (group.queue.empty() || group.is_adding_thread || group.threads == kMaxThreadsPerGroup) return;
  ++group.threads;
  group.is_adding_thread = true;
  boost::asio::post(*pool_, [this, name] { RunGroup(name, /*is_new=*/true); });
  if (++threads_wanted_ <= threads_.size() || threads_.size() == kMaxThreads) return;
  try {
    threads_.emplace_back([this] { pool_->attach(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system allows no more threads. One of those that exist will run the job.
  }
}

void WorkerPool::RunGroup(const std::string& name, bool is_new) {
  std::unique_lock lock(mutex_);
  if (stopped_) return;
  Group& group = groups_.at(name);
  if (is_new) group.is_adding_thread = false;
  while (!group.queue.empty()) {
    std::function<void()> job = std::move(group.queue.front());
    group.queue.pop_front();
    AddThreadIfNeeded(name, group);
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
    if (stopped_) return;
    // When all threads are busy, the groups take turns.
    if (threads_wanted_ > threads_.size())
      return boost::asio::post(*pool_, [this, name] { RunGroup(name, /*is_new=*/false); });
  }
  --threads_wanted_;
  if (--group.threads == 0) groups_.erase(name);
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
