#include "broker/gateways/http/workers.h"

#include <utility>

namespace waybill::http {
namespace {

// Enough that questions to a node that has gone silent do not hold up everyone else.
constexpr size_t kMaxThreads = 64;

}  // namespace

void Workers::Post(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  jobs_.push_back(std::move(job));
  if (jobs_.size() > idle_ && threads_.size() < kMaxThreads) threads_.emplace_back([this] { Work(); });
  changed_.notify_one();
}

void Workers::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  const auto dropped = std::exchange(jobs_, {});
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();
  changed_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

void Workers::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    changed_.wait(lock, [this] { return stopped_ || !jobs_.empty(); });
    --idle_;
    if (stopped_) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    // What it holds may block as it goes.
    job = nullptr;
    lock.lock();
  }
}

}  // namespace waybill::http
