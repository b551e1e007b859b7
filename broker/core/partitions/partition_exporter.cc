#include "broker/core/partitions/partition_exporter.h"

#include <algorithm>
#include <utility>

#include "broker/core/common/trail.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/queue/message_locator.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reply_keys.h"
#include "broker/storage/records/run_keys.h"

namespace waybill::core {
namespace {

using Moved = storage::MovedItem;

constexpr size_t kExportedBytesPerRead = 4 * kMiB;

}  // namespace

void PartitionExporter::OnPlaced(const wire::Message& envelope) {
  if (PartitionOf(envelope, context_.count()) == number()) has_moved_ = true;
}

bool PartitionExporter::Step() {
  if (reading_) return false;
  finder_.NoteWrites();
  if (finder_.empty()) {
    if (!finder_.Step()) return false;
    ExportTransients();
    if (!has_moved_) return true;
  }
  has_moved_ = false;
  Read();
  return false;
}

void PartitionExporter::Read() {
  reading_ = true;
  context_.deps.effects.ReadThen(
      lifetime_,
      [keys = finder_.Take(), wanted = number(), count = context_.count()](records::MessageReader& reader) {
        Found all;
        for (const std::string& key : keys) {
          if (all.bytes >= kExportedBytesPerRead) {
            all.unread.push_back(key);
          } else if (records::KindOf(key) == records::Kind::kRun) {
            ReadRun(reader, key, all);
          } else {
            ReadCalls(reader, key, wanted, count, all);
          }
        }
        return all;
      },
      [this](Found& all) {
        reading_ = false;
        context_.owner.Schedule();
        // A node that was restored from a backup can learn meanwhile that the move is long over.
        if (!context_.record.has_outgoing()) return;
        for (std::string& key : all.unread) finder_.PutBack(std::move(key));
        for (FoundRun& run : all.runs) {
          if (!Export(run)) finder_.PutBack(run.record.key());
        }
        for (FoundCall& call : all.calls) Export(call);
      });
}

void PartitionExporter::ReadRun(records::Reader& reader, const std::string& key, Found& all) {
  FoundRun& found = all.runs.emplace_back(FoundRun{reader.Get<storage::WorkflowRun>(key)});
  const storage::WorkflowRun* record = reader.Peek(found.record);
  if (record == nullptr) return;
  found.range = {record->report().run(), 0, record->report().entries()};
  found.journal = records::ReadJournal(reader, found.range);
  all.bytes += record->ByteSizeLong() + found.journal.bytes;
}

void PartitionExporter::ReadCalls(records::MessageReader& reader, const std::string& location,
                                  uint32_t number, int partitions, Found& all) {
  for (records::FoundMessage& found : reader.ReadMessages(records::Range::Under(location)).items) {
    const wire::Message& envelope = found.message.envelope();
    all.bytes += found.message.content.weight();
    // An unseen dead letter stays with its result, on the node where its call began.
    if (PartitionOf(envelope, partitions) != number ||
        found.message.state.reason() == admin::MessageReport::UNSEEN)
      continue;
    std::optional<ReplyStore::Whole> replies;
    if (envelope.stores_replies())
      all.bytes += replies.emplace(ReplyStore::ReadWhole(reader, envelope.id())).bytes;
    const bool is_enough = replies && all.bytes >= kExportedBytesPerRead;
    reader.AddKeyRecord(found);
    all.calls.push_back({std::move(found), std::move(replies)});
    if (is_enough) return all.unread.push_back(location);
  }
}

bool PartitionExporter::Export(FoundRun& found) {
  const PartitionDeps& deps = context_.deps;
  const std::shared_ptr<WorkflowRun> run = deps.runs.Adopt(found.record);
  if (!run->is_open() && run->record.waiting().empty() && run->record.next_starts().empty()) return true;
  if (run->id() != found.range.run || run->report().entries() != found.range.end) return false;

  uint32_t entry_number = 0;
  for (wire::JournalEntry& entry : found.journal.entries) {
    Moved item;
    item.mutable_entry()->set_run(run->id());
    item.mutable_entry()->set_number(entry_number++);
    *item.mutable_entry()->mutable_entry() = std::move(entry);
    writer_.Add(std::move(item));
  }
  for (uint32_t entry = 0; entry < found.range.end; ++entry)
    deps.effects.Erase(records::JournalKey(run->id(), entry));
  if (run->is_held()) deps.effects.Erase(records::WithKind(records::Kind::kHeldRun, run->store_key));
  context_.application().queue().CountRuns(run->is_open() ? -1 : 0, run->is_held() ? -1 : 0);

  Moved item;
  item.mutable_run()->set_key(run->key);
  item.mutable_run()->set_workflow(run->workflow);
  item.mutable_run()->mutable_record()->Swap(&run->record);
  writer_.Add(std::move(item));
  run->start.reset();
  deps.runs.Save(*run);
  return true;
}

void PartitionExporter::ExportTransients() {
  const Queue& queue = context_.application().queue();
  std::vector<FoundCall> transients;
  for (const auto& [position, entry] : queue.entries().all()) {
    if (!entry->is_stored() && PartitionOf(entry->envelope(), context_.count()) == number())
      transients.push_back({FoundInMemory(queue, *entry)});
  }
  for (FoundCall& call : transients) Export(call);
}

bool PartitionExporter::ExportReady(Entry& entry) {
  if (entry.envelope().stores_replies() || entry.run_work || !context_.deps.disk.AllowsRewrite(entry.weight))
    return false;
  Send(context_.application().queue().HandOver(entry, context_.record.outgoing().to()), {});
  return true;
}

void PartitionExporter::Export(FoundCall& call) {
  const PartitionDeps& deps = context_.deps;
  records::FoundMessage& found = call.found;
  const auto is_in = [&](records::Kind kind) {
    return found.place != records::Place::kMemory && found.kind() == kind;
  };
  Moved item;
  if (is_in(records::Kind::kDead)) {
    const storage::BlockedKey* blocked =
        found.key_record ? found.key_record->Current(deps.effects.writes) : nullptr;
    item.set_stage(Moved::DEAD);
    item.set_holds_key(blocked != nullptr && blocked->holder() == found.message.position());
  } else if (is_in(records::Kind::kDelayed)) {
    item.set_stage(Moved::DELAYED);
  } else if (is_in(records::Kind::kRetrying) && records::TimeOf(found.location) > deps.now.steady) {
    item.set_stage(Moved::RETRYING);
    item.set_holds_key(!found.message.key().empty());
    item.set_retry_in_ms(records::TimeOf(found.location) - deps.now.steady);
  }
  const std::optional<records::QueuedMessage> message =
      context_.application().queue().HandOver(found, context_.record.outgoing().to());
  if (!message) return;
  if (call.replies) ExportReplies(message->envelope(), *call.replies);
  Send(*message, std::move(item));
}

void PartitionExporter::ExportReplies(const wire::Message& call, ReplyStore::Whole& replies) {
  const store::Batch& writes = context_.deps.effects.writes;
  for (records::StoreValue<storage::ReplyChunk>& found : replies.chunks) {
    const storage::ReplyChunk* chunk = found.Current(writes);
    if (chunk == nullptr) continue;
    Moved item;
    *item.mutable_replies()->mutable_call() = call.id();
    item.mutable_replies()->set_last_item(records::LastItemOf(found.key()));
    *item.mutable_replies()->mutable_chunk() = *chunk;
    writer_.Add(std::move(item));
  }
  if (const storage::ReplyStream* stream = replies.stream.Current(writes)) {
    Moved item;
    *item.mutable_replies()->mutable_call() = call.id();
    *item.mutable_stream() = *stream;
    writer_.Add(std::move(item));
  }
  context_.deps.replies.HandOver(call, replies, context_.record.outgoing().to());
}

void PartitionExporter::Send(const records::QueuedMessage& message, Moved item) {
  const PartitionDeps& deps = context_.deps;
  const storage::OutgoingTransfer& transfer = context_.record.outgoing();
  storage::StoredMessage& stored = *item.mutable_message() = message.state;
  if (item.stage() != Moved::DEAD) {
    context_.OnLeaving(message.envelope(), transfer.to());
    stored.clear_reason();
    // A message that has fallen due during the export still comes after all that was due before it.
    const bool was_due = message.envelope().due_at_ms() <= transfer.drained_at_ms();
    if (stored.suspension() != storage::StoredMessage::NOT_SUSPENDED) {
      item.set_stage(Moved::SUSPENDED);
    } else if (item.stage() == Moved::RUN) {
      item.set_stage(was_due ? Moved::DUE : Moved::DELAYED);
    }
  }
  *stored.mutable_message() = message.content.ToMessage();
  RecordDeparture(*stored.mutable_message(), deps.settings, deps.now.wall);
  writer_.Add(std::move(item));
}

}  // namespace waybill::core
