#pragma once

#include <cstdint>
#include <vector>

#include "broker/core/common/scheduler.h"
#include "broker/core/settings.h"

namespace waybill::core {

// Bounds the memory that queued messages take: transient ones, and the copies of stored ones at the head of
// each queue. The queues that hold any copies share `cache_size` equally.
class MemoryBudget {
 public:
  // One queue's part of the cache.
  class Share {
   public:
    // `owner` is scheduled when it should give memory back.
    Share(MemoryBudget& budget, Task& owner) : budget_(budget), owner_(owner) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Subtract(bytes_); }

    uint64_t bytes() const { return bytes_; }
    uint64_t limit() const { return budget_.ShareLimit(); }
    // Always true for a queue that holds nothing, so every queue can drain.
    bool has_room() const { return bytes_ < limit(); }
    bool must_shrink() const {
      return bytes_ > limit() && (budget_.is_over() || bytes_ > budget_.enforced_limit_);
    }

    void Add(uint64_t bytes);
    void Subtract(uint64_t bytes);

   private:
    friend class MemoryBudget;

    MemoryBudget& budget_;
    Task& owner_;
    uint64_t bytes_ = 0;
    // In `shares_`, while it holds anything.
    size_t index_ = 0;
  };

  explicit MemoryBudget(const Settings& settings) : settings_(settings) {}

  // What each queue may hold.
  uint64_t ShareLimit() const;

  bool AllowsNewTransient(uint64_t bytes) const {
    return transient_bytes_ + bytes <= settings_.transient_bytes;
  }
  // An outcome cannot be refused in part, so it may go a quarter past the limit.
  bool AllowsTransientOutcome() const {
    return transient_bytes_ <= settings_.transient_bytes + (settings_.transient_bytes / 4);
  }
  void AddTransient(uint64_t bytes) { transient_bytes_ += bytes; }
  void SubtractTransient(uint64_t bytes) { transient_bytes_ -= bytes; }

 private:
  bool is_over() const { return cached_bytes_ > settings_.cache_bytes; }
  void Rebalance();

  const Settings& settings_;
  uint64_t transient_bytes_ = 0;
  uint64_t cached_bytes_ = 0;
  std::vector<Share*> shares_;
  // No queue that has been asked to shrink holds much more than this.
  uint64_t enforced_limit_ = UINT64_MAX;
};

}  // namespace waybill::core
