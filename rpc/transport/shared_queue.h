#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "rpc/transport/waker.h"

namespace waybill::transport {

// Hands items from any thread to one that waits in a transport's Poll().
template <typename Item>
class SharedQueue {
 public:
  explicit SharedQueue(std::shared_ptr<Waker> waker) : waker_(std::move(waker)) {}

  void Push(Item item) {
    PushWithoutWaking(std::move(item));
    Wake();
  }
  void PushWithoutWaking(Item item) {
    const std::scoped_lock lock(mutex_);
    if (!closed_) items_.push_back(std::move(item));
  }
  void Wake() { waker_->Wake(); }

  std::vector<Item> TakeAll() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(items_, {});
  }

  // Drops every item, now and from now on.
  void Close() {
    std::vector<Item> dropped;
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    dropped.swap(items_);
  }

 private:
  const std::shared_ptr<Waker> waker_;
  std::mutex mutex_;
  std::vector<Item> items_;
  bool closed_ = false;
};

}  // namespace waybill::transport
