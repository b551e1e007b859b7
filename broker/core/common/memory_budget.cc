#include "broker/core/common/memory_budget.h"

#include <algorithm>

namespace waybill::core {

uint64_t MemoryBudget::ShareLimit() const {
  // More than this makes no queue faster.
  constexpr uint64_t kMaxShare = 12 * kMiB;
  return std::clamp<uint64_t>(settings_.cache_bytes / std::max<size_t>(shares_.size(), 1), 1, kMaxShare);
}

// Asks the queues that are over their share to shrink. That visits every queue, so it is done only once the
// share has fallen by an eighth.
void MemoryBudget::Rebalance() {
  const uint64_t limit = ShareLimit();
  enforced_limit_ = std::max(enforced_limit_, limit);
  if (!is_over() || limit > enforced_limit_ - (enforced_limit_ / 8) - 1) return;
  enforced_limit_ = limit;
  for (Share* share : shares_) {
    if (share->bytes_ > limit) share->owner_.Schedule();
  }
}

void MemoryBudget::Share::Add(uint64_t bytes) {
  if (bytes_ == 0) {
    index_ = budget_.shares_.size();
    budget_.shares_.push_back(this);
  }
  bytes_ += bytes;
  budget_.cached_bytes_ += bytes;
  budget_.Rebalance();
}

void MemoryBudget::Share::Subtract(uint64_t bytes) {
  if (bytes == 0) return;
  budget_.cached_bytes_ -= bytes;
  bytes_ -= bytes;
  if (bytes_ > 0) return;
  std::vector<Share*>& shares = budget_.shares_;
  shares.back()->index_ = index_;
  shares[index_] = shares.back();
  shares.pop_back();
}

}  // namespace waybill::core
