#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "broker/server/runtime/store_job.h"
#include "rpc/transport/waker.h"

namespace waybill::server {

// Does the store's jobs, one at a time, so that the loop never waits for the disk.
class StoreThread {
 public:
  StoreThread(runtime::StoreWorker& worker, std::shared_ptr<transport::Waker> waker)
      : worker_(worker), waker_(std::move(waker)) {}
  StoreThread(const StoreThread&) = delete;
  StoreThread& operator=(const StoreThread&) = delete;

  ~StoreThread() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    submitted_.notify_one();
    thread_.join();
  }

  void Submit(runtime::StoreJob job) {
    {
      const std::scoped_lock lock(mutex_);
      pending_ = std::move(job);
    }
    submitted_.notify_one();
  }

  // Whether the writes of the job that is under way have reached the disk since the last call.
  bool TakeCommitted() { return committed_.exchange(false); }

  // The job, once it is done. The waker is woken at that moment.
  std::optional<runtime::StoreJob> TakeDone() {
    const std::scoped_lock lock(mutex_);
    if (done_) committed_ = false;
    return std::exchange(done_, std::nullopt);
  }

 private:
  void Run() {
    pthread_setname_np(pthread_self(), "wb-store");
    const std::function<void()> on_committed = [this] {
      committed_ = true;
      waker_->Wake();
    };
    while (std::optional<runtime::StoreJob> job = AwaitJob()) {
      worker_.Do(*job, on_committed);
      {
        const std::scoped_lock lock(mutex_);
        done_ = std::move(job);
      }
      waker_->Wake();
    }
  }

  std::optional<runtime::StoreJob> AwaitJob() {
    std::unique_lock lock(mutex_);
    submitted_.wait(lock, [this] { return pending_ || stopping_; });
    return std::exchange(pending_, std::nullopt);
  }

  runtime::StoreWorker& worker_;
  const std::shared_ptr<transport::Waker> waker_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::optional<runtime::StoreJob> pending_;
  std::optional<runtime::StoreJob> done_;
  std::atomic<bool> committed_ = false;
  bool stopping_ = false;
  std::thread thread_{[this] { Run(); }};
};

}  // namespace waybill::server
