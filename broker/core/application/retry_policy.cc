#include "broker/core/application/retry_policy.h"

#include <algorithm>
#include <iterator>

#include "rpc/wire/limits.h"

namespace waybill::core {

RetryPolicy::RetryPolicy(std::initializer_list<const wire::RetryPolicy*> scopes) {
  for (auto scope = std::rbegin(scopes); scope != std::rend(scopes); ++scope) {
    if ((*scope)->attempts() != 0) attempts_ = (*scope)->attempts();
    if ((*scope)->first_ms() != 0) first_ = (*scope)->first_ms();
    // A scope that sets only the first pause also raises a wider scope's longest pause, if that is shorter.
    max_ = (*scope)->max_ms() != 0 ? (*scope)->max_ms() : std::max(max_, (*scope)->first_ms());
  }
}

absl::Status RetryPolicy::Check(const wire::RetryPolicy& policy) {
  const auto is_span = [](Millis span) { return span >= 0 && span <= wire::kMaxSpanMs; };
  if (policy.attempts() >= -1 && is_span(policy.first_ms()) && is_span(policy.max_ms()))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a retry policy needs positive or unlimited attempts, and pauses up to 100 years");
}

Millis RetryPolicy::Backoff(uint32_t failed_attempts, std::mt19937_64& random) const {
  Millis longest = first_;
  for (uint32_t i = 1; i < failed_attempts && longest < max_; ++i) longest *= 2;
  longest = std::min(longest, max_);
  // Jitter keeps messages that failed together from coming back together for ever.
  return longest - static_cast<Millis>(random() % ((longest / 2) + 1));
}

}  // namespace waybill::core
