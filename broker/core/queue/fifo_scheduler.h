#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "broker/core/common/memory_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/queue/fifo.h"

namespace waybill::core {

// Decides which of a queue's FIFOs starts the next message, and how much memory each may use.
//
// A higher priority goes first, but the next lower one that has work gets a start after every
// kStartsPerLowerStart. Within a priority, the FIFO whose last turn is longest ago goes first. A FIFO keeps
// that place while it sleeps or is only on disk.
class FifoScheduler {
 public:
  static constexpr int kLevels = 4;
  static constexpr uint32_t kStartsPerLowerStart = 16;
  // By level and method.
  using Groups = std::map<std::pair<int, std::string>, FifoGroup>;

  explicit FifoScheduler(const MemoryBudget& memory) : memory_(memory) {}

  // With only the default FIFO there is nothing to decide, and the lists are not kept up.
  bool in_use() const { return fifos_ > 1; }
  Groups& groups() { return groups_; }
  uint64_t cached_bytes() const;

  void Add(Fifo& fifo, int level, const std::string& method);
  void Remove(Fifo& fifo);
  // To be called when a FIFO's ready messages, memory, cursor or weight have changed.
  void Update(Fifo& fifo) {
    if (in_use()) UpdateLists(fifo);
  }

  // Null if no message is ready, or if the priority whose turn it is has its next ones on their way from
  // disk.
  const Fifo* Next() const;
  // One of its messages, or a batch of them, has started.
  void CountStart(Fifo& fifo);

  // Passes the FIFO over until that time on the steady clock, or until Wake().
  void Sleep(Fifo& fifo, Millis until);
  void Wake(Fifo& fifo);
  // Returns when the next one is due.
  Millis WakeDue(Millis now);
  void ReleaseGroups();

  // The memory for the backlogs of a group's FIFOs, and for that of one of them.
  uint64_t BudgetOf(const FifoGroup& group) const;
  uint64_t QuotaOf(const Fifo& fifo) const;
  bool HasRoom(const Fifo& fifo) const;

 private:
  void UpdateLists(Fifo& fifo);
  void SetCountedWeight(Fifo& fifo, uint32_t weight);
  static void Unlist(Fifo& fifo);
  bool AwaitsRead(const FifoGroup& group) const;
  bool HasWork(const FifoGroup& group) const;

  const MemoryBudget& memory_;
  Groups groups_;
  size_t fifos_ = 0;
  // Those whose weight is not zero.
  size_t busy_groups_ = 0;
  uint64_t last_turn_ = 0;
  // For each level: the starts of the next higher one since its own last start.
  std::array<uint32_t, kLevels> passed_over_{};
  // By time and number.
  absl::btree_map<std::pair<Millis, uint32_t>, Fifo*> sleepers_;
};

}  // namespace waybill::core
