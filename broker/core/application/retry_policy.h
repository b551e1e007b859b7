#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "absl/status/status.h"
#include "broker/core/now.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// How often and when a failed message is tried again.
class RetryPolicy {
 public:
  // Each field comes from the first scope that sets it, or else is the default.
  RetryPolicy(std::initializer_list<const wire::RetryPolicy*> scopes);

  static absl::Status Check(const wire::RetryPolicy& policy);

  bool IsExhausted(uint32_t failed_attempts) const { return attempts_ > 0 && failed_attempts >= attempts_; }
  Millis Backoff(uint32_t failed_attempts, std::mt19937_64& random) const;

 private:
  int64_t attempts_ = 20;
  Millis first_ = 1000;
  Millis max_ = 300'000;
};

}  // namespace waybill::core
