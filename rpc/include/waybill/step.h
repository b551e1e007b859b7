#pragma once

#include <functional>
#include <string>
#include <utility>

namespace waybill {

// What the function of a Workflow::Run() knows about its attempt. Valid until the function returns.
class Step {
 public:
  Step(std::string step_id, int attempt_number, std::function<bool()> is_cancelled = nullptr)
      : id_(std::move(step_id)), attempt_(attempt_number), is_cancelled_(std::move(is_cancelled)) {}

  // The same in every attempt at this step, and different for every other step and run. Give it to the
  // outside system as an idempotency key.
  const std::string& id() const { return id_; }
  // Counts from 1.
  int attempt() const { return attempt_; }
  // As Context::cancelled(). Thread-safe.
  bool cancelled() const { return is_cancelled_ && is_cancelled_(); }

 private:
  std::string id_;
  int attempt_;
  std::function<bool()> is_cancelled_;
};

}  // namespace waybill
