#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "broker/core/effects.h"
#include "broker/core/queue/fifo_scheduler.h"
#include "broker/core/queue/queue_counters.h"
#include "broker/storage/records/fifo_position.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::core {

// A queue's FIFOs, with their counts and records. The default one always exists. Any other exists while it
// has a message or a dead letter.
class FifoTable {
 public:
  // Further tenants share the FIFO of the messages that have none.
  static constexpr size_t kMaxTenantFifos = 250'000;

  FifoTable(const MemoryBudget& memory, const std::string& queue, QueueCounters& counters,
            const records::SavedQueue& saved);

  // Whether there is any beside the default one.
  bool in_use() const { return scheduler_.in_use(); }
  FifoScheduler& scheduler() { return scheduler_; }
  const FifoScheduler& scheduler() const { return scheduler_; }
  Fifo& default_fifo() { return default_; }
  size_t tenants() const { return tenants_; }

  // For the position of a message that is counted or in memory.
  Fifo& Of(uint64_t position) {
    return position < records::kFifoBit ? default_ : *by_number_[records::FifoOf(position)];
  }
  // Null if the FIFO that had this position has gone.
  const Fifo* Find(uint64_t position) const;
  // Whether all earlier messages in the backlog of its FIFO are in memory.
  bool IsLoadedUpTo(uint64_t position) const;
  bool AllBacklogsExhausted() const;

  // The FIFO for the message's priority and tenant. `method` is empty unless it has limits of its own.
  Fifo& Open(const wire::Message& envelope, std::string_view method);
  // Whether Open() would give this FIFO.
  bool IsFor(const Fifo& fifo, const wire::Message& envelope, std::string_view method) const {
    return LabelOf(fifo) == LabelFor(envelope, method);
  }
  // For a message that is coming from disk. After damage, its FIFO may have gone.
  void Ensure(const records::QueuedMessage& message);
  uint64_t NextPosition(Fifo& fifo);

  void Count(uint64_t position, QueueCounters::Category category, bool stored, int sign);
  void ForgetStoredMessages();
  // Without dead letters. An empty `method` stands for all.
  uint64_t MessagesOf(std::string_view tenant, std::string_view method) const;

  void WakeTenant(std::string_view tenant);
  void WakeAll();

  // Has the next PrepareCommit() see whether it is still needed.
  void Touch(Fifo& fifo);
  // Writes the changed records, and drops the FIFOs that are empty.
  void PrepareCommit(Effects& effects, absl::FunctionRef<uint64_t(const Fifo&)> head_of);

 private:
  // Tenant, level and method. The texts belong to the FIFO and its group.
  using Label = std::tuple<std::string_view, int, std::string_view>;

  static Label LabelOf(const Fifo& fifo) { return {fifo.tenant, fifo.group->level, fifo.group->method}; }
  Label LabelFor(const wire::Message& envelope, std::string_view method) const;
  bool HasTenant(std::string_view tenant) const;
  void ForEachOf(std::string_view tenant, absl::FunctionRef<void(Fifo&)> visit) const;
  // Zero if none is free.
  uint32_t FreeNumber();
  Fifo& Add(uint32_t number, const Label& label);
  void Remove(Fifo& fifo);
  void Save(Fifo& fifo, uint64_t head, Effects& effects) const;

  const std::string& queue_;
  QueueCounters& counters_;
  FifoScheduler scheduler_;
  Fifo default_;
  // Null for 0, and for numbers that are not in use.
  std::vector<std::unique_ptr<Fifo>> by_number_;
  std::vector<uint32_t> free_numbers_;
  absl::btree_map<Label, Fifo*> by_label_;
  size_t tenants_ = 0;
  std::vector<Fifo*> touched_;
};

}  // namespace waybill::core
