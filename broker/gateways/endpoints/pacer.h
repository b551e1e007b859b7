#pragma once

#include <deque>
#include <functional>
#include <utility>

#include "broker/gateways/endpoints/event_loop.h"

namespace waybill::endpoints {

// Runs tasks in order, with a pause after each in which the loop does its other work.
class Pacer {
 public:
  Pacer(EventLoop& loop, absl::Duration pause) : pause_(pause), timer_(loop) {}

  // The task runs later.
  void Add(std::function<void()> task) {
    tasks_.push_back(std::move(task));
    if (!timer_.is_set()) RunNextLater();
  }

 private:
  void RunNextLater() {
    timer_.Set(pause_, [this] {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      task();
      if (!tasks_.empty()) RunNextLater();
    });
  }

  const absl::Duration pause_;
  std::deque<std::function<void()>> tasks_;
  Timer timer_;
};

}  // namespace waybill::endpoints
