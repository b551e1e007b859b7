#include "broker/core/partitions/partition_importer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/trail.h"
#include "broker/core/partitions/copied_records.h"
#include "broker/core/partitions/partition_map.h"
#include "broker/storage/records/partition_keys.h"
#include "broker/storage/records/run_keys.h"

namespace waybill::core {

void PartitionImporter::Step(Wakeup& wakeup) {
  for (uint32_t number = 0; std::cmp_less(number, context_.count()); ++number) {
    if (context_.partition(number).role() != storage::Partition::IMPORTING || reading_.contains(number))
      continue;
    if (!context_.deps.disk.AllowsRewrite(0))
      return wakeup.AtSteady(context_.deps.now.steady + DiskBudget::kRetryInterval);
    Read(number);
  }
}

size_t PartitionImporter::ReadRelated(records::Reader& reader, const std::string& application,
                                      uint32_t number, Staged& staged) {
  const storage::MovedItem* item = reader.Peek(staged.item);
  if (item == nullptr) return 0;
  if (item->holds_key())
    staged.blocked =
        reader.Get<storage::BlockedKey>(records::BlockedKeyKey(application, item->message().message().key()));
  if (item->has_kept()) staged.first_call = reader.Get<storage::Retained>(item->kept().store_key());
  if (!item->has_run()) return 0;

  const storage::MovedItem::Run& run = item->run();
  staged.run = reader.Get<storage::WorkflowRun>(records::RunKey(application, run.key(), run.workflow()));
  size_t bytes = 0;
  for (const auto* references :
       {&run.record().callers(), &run.record().waiting(), &run.record().next_starts()}) {
    for (const SuspendedRef& reference : *references) {
      Item message = reader.Get<storage::MovedItem>(records::StagedMessageKey(
          application, number, storage::MovedItem::SUSPENDED, 0, item->from(), reference.position()));
      if (const storage::MovedItem* found = reader.Peek(message)) bytes += found->ByteSizeLong();
      staged.suspended.emplace(reference.position(), std::move(message));
    }
  }
  return bytes;
}

void PartitionImporter::Read(uint32_t number) {
  constexpr size_t kItemsPerRead = 2048;
  const std::string prefix = records::StagedPrefix(context_.name, number);
  const records::Range range{.begin = std::max(prefix, cursors_[number]),
                             .end = records::PrefixEnd(prefix),
                             .max_keys = kItemsPerRead};
  reading_.insert(number);
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [range, number, application = context_.name](records::Reader& reader) {
        records::Page<Staged> page;
        page.next = reader.Scan(range, [&](std::string_view key, std::string_view value) {
          Staged& staged = page.items.emplace_back(Staged{reader.Get<storage::MovedItem>(std::string(key))});
          return value.size() + ReadRelated(reader, application, number, staged);
        });
        return page;
      },
      [this, number](records::Page<Staged>& page) {
        reading_.erase(number);
        context_.owner.Schedule();
        for (Staged& staged : page.items) Import(staged);
        page.next ? void(cursors_[number] = *page.next) : Activate(number);
      });
}

records::QueuedMessage PartitionImporter::ToQueued(storage::StoredMessage& stored) const {
  const PartitionDeps& deps = context_.deps;
  wire::Message message = std::move(*stored.mutable_message());
  stored.clear_message();
  stored.clear_position();
  context_.Localize(message);
  // Only the first node and the last move count as hops.
  if (auto& trail = *message.mutable_trail(); trail.size() > 2)
    trail.erase(trail.begin() + 1, trail.end() - 1);
  AddHop(message, deps.settings, deps.now.wall);
  records::QueuedMessage queued{records::EncodedMessage(std::move(message)), std::move(stored)};
  queued.needed_commit = deps.effects.next_commit;
  return queued;
}

void PartitionImporter::Import(Staged& staged) {
  Effects& effects = context_.deps.effects;
  // A suspended message has gone with its run.
  storage::MovedItem* item = staged.item.Current(effects.writes);
  effects.Erase(staged.item.key());
  if (item == nullptr) return;
  if (staged.first_call) return AdoptFirstCall(context_.deps, *item->mutable_kept(), *staged.first_call);
  if (item->has_run()) return ImportRun(*item->mutable_run(), staged);

  Queue& queue = context_.application().queue();
  records::QueuedMessage message = ToQueued(*item->mutable_message());
  const bool holds_key = staged.blocked && staged.blocked->Current(effects.writes) == nullptr;
  if (item->stage() == storage::MovedItem::DEAD) {
    if (message.envelope().stores_replies())
      context_.deps.replies.OnDeadLetter(queue, Entry({message.content, message.state}, {}));
    return queue.AdoptDeadLetter(std::move(message), holds_key);
  }
  // It was due when it left, and a slower clock here must not let later messages pass it.
  if (item->stage() != storage::MovedItem::DELAYED && message.envelope().due_at_ms() != 0)
    message.content = message.content.With([](wire::Message& envelope) { envelope.clear_due_at_ms(); });
  message.state.clear_suspension();
  message.state.clear_redriven();
  message.state.clear_first_of_key();
  message.state.clear_trail_reset();
  if (item->stage() == storage::MovedItem::RETRYING && (holds_key || message.key().empty()))
    return queue.AdoptRetrying(std::move(message),
                               std::clamp<Millis>(item->retry_in_ms(), 0, records::kSuspendedTime));
  queue.Push(std::move(message));
}

// An early signal that has fallen due meanwhile comes as a plain message, and the run knows it by its id.
void PartitionImporter::Resuspend(SuspendedRef& reference, Staged& staged) {
  Effects& effects = context_.deps.effects;
  Item& found = staged.suspended.at(reference.position());
  storage::MovedItem* item = found.Current(effects.writes);
  if (item == nullptr) return reference.clear_position();
  effects.Erase(found.key());
  const Suspension why = item->message().suspension();
  const Millis until = reference.until_at_ms() != 0 ? reference.until_at_ms() : records::kSuspendedTime;
  Queue& queue = context_.application().queue();
  reference.set_position(queue.Suspend(ToQueued(*item->mutable_message()), why, until).message.position());
}

void PartitionImporter::ImportRun(storage::MovedItem::Run& moved, Staged& staged) {
  const PartitionDeps& deps = context_.deps;
  const std::shared_ptr<WorkflowRun> run = deps.runs.Adopt(*staged.run);
  run->record = std::move(*moved.mutable_record());
  run->record.clear_readers();
  for (auto* references :
       {run->record.mutable_callers(), run->record.mutable_waiting(), run->record.mutable_next_starts()}) {
    for (SuspendedRef& reference : *references) Resuspend(reference, staged);
  }
  if (run->is_held()) deps.effects.Put(records::WithKind(records::Kind::kHeldRun, run->store_key), "");
  context_.application().queue().CountRuns(run->is_open() ? 1 : 0, run->is_held() ? 1 : 0);
  deps.runs.Save(*run);
}

void PartitionImporter::Activate(uint32_t number) {
  cursors_.erase(number);
  storage::Partition& partition = context_.partition(number);
  if (partition.role() != storage::Partition::IMPORTING) return;
  partition.set_role(storage::Partition::ACTIVE);
  partition.set_owner(context_.self());
  partition.set_epoch(partition.held_epoch());
  UpdateLostAlarm(context_);
  context_.deps.effects.Log(Severity::kInfo, absl::StrCat("took over ", context_.Describe(number),
                                                          " in epoch ", partition.epoch()));
  context_.OnChanged();
}

}  // namespace waybill::core
