#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "broker/core/common/memory_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/fifo_table.h"
#include "broker/core/queue/transient_index.h"
#include "broker/storage/records/encoded_message.h"

namespace waybill::core {

// A queue's messages in memory, by position, with a list for each thing that they can wait for.
class EntryTable {
 public:
  using Entries = absl::btree_map<uint64_t, std::unique_ptr<Entry>>;

  EntryTable(const std::string& queue, Task& owner, MemoryBudget& memory, TransientIndex& transients,
             FifoTable& fifos)
      : queue_(queue), memory_(memory), transients_(transients), fifos_(fifos), cache_(memory, owner) {}

  const Entries& all() const { return entries_; }
  Entry* Find(uint64_t position) const;
  // The next transient message after `position`, or null.
  Entry* NextTransient(uint64_t position) const;
  bool has_stored() const { return entries_.size() > transient_count_; }

  // Stored messages count against the cache unless they are taken, or are ready suspects. Suspects start one
  // at a time, and must not keep others out of memory meanwhile.
  uint64_t suspect_bytes() const { return suspect_bytes_; }
  const MemoryBudget::Share& cache() const { return cache_; }
  uint64_t cached_bytes(Entry::Phase phase) const { return bytes_by_phase_[static_cast<size_t>(phase)]; }

  // A new entry starts in the phase kTaken.
  Entry& Add(records::QueuedMessage&& message, Placement&& placement);
  std::unique_ptr<Entry> Remove(Entry& entry);
  void SetPhase(Entry& entry, Entry::Phase phase);

  // The first ready entry after `position` that is no suspect, and the first that is one. Null if none is.
  Entry* NextReady(uint64_t position) const { return FirstAfter(ready_, position); }
  Entry* NextSuspect(uint64_t position) const { return FirstAfter(suspects_, position); }

  // Each gives an entry whose time has come, or null. It keeps giving it until its phase has changed.
  Entry* Expired(Now now) const { return FirstDue(expiries_, now.wall); }
  Entry* DeferralOver(Now now) const { return FirstDue(deferrals_, now.steady); }
  Entry* DelayOver(Now now) const { return FirstDue(delays_, now.wall); }
  void AddTimers(Wakeup& wakeup) const;

 private:
  using Positions = absl::btree_set<uint64_t>;
  using Timers = absl::btree_set<std::pair<Millis, uint64_t>>;

  Entry* FirstAfter(const Positions& positions, uint64_t position) const;
  Entry* FirstDue(const Timers& timers, Millis now) const;
  void List(Entry& entry);
  void Unlist(Entry& entry);
  // `sign` is +1 when the entry is listed, and -1 when it is unlisted.
  void CountInFifo(const Entry& entry, int sign);

  const std::string& queue_;
  MemoryBudget& memory_;
  TransientIndex& transients_;
  FifoTable& fifos_;
  MemoryBudget::Share cache_;
  std::array<uint64_t, Entry::kPhases> bytes_by_phase_{};
  uint64_t suspect_bytes_ = 0;
  size_t transient_count_ = 0;
  Entries entries_;
  Positions ready_;
  Positions suspects_;
  Timers expiries_;
  Timers deferrals_;
  Timers delays_;
};

}  // namespace waybill::core
