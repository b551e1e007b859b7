#include "broker/core/workflows/run_table.h"

#include <utility>

#include "broker/storage/records/keys.h"
#include "broker/storage/records/run_keys.h"

namespace waybill::core {

std::shared_ptr<WorkflowRun> RunTable::Find(const std::string& store_key) {
  const auto found = runs_.find(store_key);
  if (found == runs_.end()) return nullptr;
  found->second->was_used = true;
  return found->second;
}

void RunTable::Load(std::weak_ptr<void> owner, std::string store_key, Loaded then) {
  effects_.ReadThen(
      std::move(owner),
      [key = std::move(store_key)](records::Reader& reader) { return reader.Get<storage::WorkflowRun>(key); },
      [this, then = std::move(then)](records::StoreValue<storage::WorkflowRun>& stored) {
        then(Adopt(stored));
      });
}

std::shared_ptr<WorkflowRun> RunTable::Adopt(records::StoreValue<storage::WorkflowRun>& stored) {
  if (std::shared_ptr<WorkflowRun> known = Find(stored.key())) return known;
  if (runs_.size() >= make_room_at_) MakeRoom();
  auto run = std::make_shared<WorkflowRun>();
  run->store_key = stored.key();
  run->workflow = records::WorkflowOf(stored.key());
  run->key = records::UserKeyOf(stored.key());
  run->is_damaged = stored.IsDamaged(effects_.writes);
  if (storage::WorkflowRun* record = stored.Current(effects_.writes)) run->record = std::move(*record);
  if (run->record.boot() != boot_) run->record.clear_readers();
  if (effects_.writes.contains(stored.key())) run->needed_commit = effects_.next_commit;
  runs_.emplace(stored.key(), run);
  return run;
}

// An open run stays until it has not been used between two calls of this.
void RunTable::MakeRoom() {
  constexpr size_t kRunsBetweenSweeps = 2048;
  absl::erase_if(runs_, [](const auto& entry) {
    WorkflowRun& run = *entry.second;
    const bool was_used = std::exchange(run.was_used, false);
    return entry.second.use_count() == 1 && !(was_used && run.is_open());
  });
  make_room_at_ = runs_.size() + kRunsBetweenSweeps;
}

void RunTable::Save(WorkflowRun& run) {
  ++run.version;
  run.needed_commit = effects_.next_commit;
  if (!run.is_open() && run.record.waiting().empty() && run.record.next_starts().empty())
    return effects_.Erase(run.store_key);
  run.record.set_boot(boot_);
  effects_.Put(run.store_key, run.record);
}

// Ids rise from a random start, since a store takes keys faster in their order.
uint64_t RunTable::NextRunId() {
  if (last_run_id_ == 0) last_run_id_ = random_() >> 1;
  return ++last_run_id_;
}

}  // namespace waybill::core
