#include "broker/core/partitions/partition_exporter.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "broker/core/common/trail.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/queue/message_locator.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/run_keys.h"

namespace waybill::core {
namespace {

// In the order in which a message passes through them, so that a second pass is rare.
constexpr std::array kExportedKinds = {records::Kind::kRun,      records::Kind::kDelayed,
                                       records::Kind::kSegment,  records::Kind::kParked,
                                       records::Kind::kRetrying, records::Kind::kDead};
constexpr size_t kExportedKeysPerRead = 4096;
constexpr size_t kExportedBytesPerRead = 4 * kMiB;

}  // namespace

void PartitionExporter::OnPlaced(const wire::Message& envelope) {
  if (PartitionOf(envelope, context_.count()) == number()) has_moved_ = true;
}

bool PartitionExporter::Step() {
  if (reading_) return false;
  if (stage_ == kExportedKinds.size()) {
    ExportTransients();
    if (!std::exchange(has_moved_, false)) return true;
    stage_ = 0;
  }
  reading_ = true;
  stage_ == 0 ? ReadRuns() : ReadMessages();
  return false;
}

records::Range PartitionExporter::NextRange() const {
  const records::Kind kind = kExportedKinds.at(stage_);
  const std::string prefix = records::Prefix(kind, context_.name);
  const std::string first =
      kind == records::Kind::kSegment
          ? records::SegmentKey(context_.name, context_.application().queue().counters().record().head())
          : prefix;
  return {.begin = std::max(first, cursor_),
          .end = records::PrefixEnd(prefix),
          .max_keys = kExportedKeysPerRead,
          .max_bytes = kExportedBytesPerRead};
}

void PartitionExporter::Pass(const std::optional<std::string>& next) {
  if (!next) ++stage_;
  cursor_ = next.value_or("");
  reading_ = false;
  context_.owner.Schedule();
}

void PartitionExporter::ReadRuns() {
  context_.deps.effects.ReadThen(
      lifetime_,
      [range = NextRange(), wanted = number(), count = context_.count()](records::Reader& reader) {
        records::Page<FoundRun> page;
        page.next = reader.Scan(range, [&](std::string_view key, std::string_view value) -> size_t {
          if (PartitionOfKey(records::UserKeyOf(key), count) != wanted) return 0;
          FoundRun& found =
              page.items.emplace_back(FoundRun{reader.Get<storage::WorkflowRun>(std::string(key))});
          if (const storage::WorkflowRun* record = reader.Peek(found.record))
            found.range = {record->report().run(), 0, record->report().entries()};
          found.journal = records::ReadJournal(reader, found.range);
          return value.size() + found.journal.bytes;
        });
        return page;
      },
      [this](records::Page<FoundRun>& page) {
        PartWriter writer(context_);
        bool is_complete = true;
        for (FoundRun& found : page.items) is_complete &= Export(found, writer);
        writer.Flush();
        Pass(is_complete ? page.next : std::optional(cursor_));
      });
}

bool PartitionExporter::Export(FoundRun& found, PartWriter& writer) {
  const PartitionDeps& deps = context_.deps;
  const std::shared_ptr<WorkflowRun> run = deps.runs.Adopt(found.record);
  if (!run->is_open() && run->record.waiting().empty() && run->record.next_starts().empty()) return true;
  if (run->id() != found.range.run || run->report().entries() != found.range.end) return false;

  uint32_t entry_number = 0;
  for (wire::JournalEntry& entry : found.journal.entries) {
    storage::MovedItem item;
    item.mutable_entry()->set_run(run->id());
    item.mutable_entry()->set_number(entry_number++);
    *item.mutable_entry()->mutable_entry() = std::move(entry);
    writer.Add(std::move(item));
  }
  for (uint32_t entry = 0; entry < found.range.end; ++entry)
    deps.effects.Erase(records::JournalKey(run->id(), entry));
  if (run->is_held()) deps.effects.Erase(records::WithKind(records::Kind::kHeldRun, run->store_key));
  context_.application().queue().CountRuns(run->is_open() ? -1 : 0, run->is_held() ? -1 : 0);

  storage::MovedItem item;
  item.mutable_run()->set_key(run->key);
  item.mutable_run()->set_workflow(run->workflow);
  item.mutable_run()->mutable_record()->Swap(&run->record);
  writer.Add(std::move(item));
  run->start.reset();
  deps.runs.Save(*run);
  return true;
}

void PartitionExporter::ReadMessages() {
  using Page = records::Page<records::FoundMessage>;
  context_.deps.effects.ReadThen(
      lifetime_,
      [range = NextRange(), wanted = number(), count = context_.count()](records::MessageReader& reader) {
        Page page = reader.ReadMessages(range);
        // An unseen dead letter stays with its result, on the node where its call began.
        std::erase_if(page.items, [&](const records::FoundMessage& found) {
          return PartitionOf(found.message.envelope(), count) != wanted ||
                 found.message.state.reason() == admin::MessageReport::UNSEEN;
        });
        for (records::FoundMessage& found : page.items) reader.AddKeyRecord(found);
        return page;
      },
      [this](Page& page) {
        PartWriter writer(context_);
        for (records::FoundMessage& found : page.items) Export(found, writer);
        writer.Flush();
        Pass(page.next);
      });
}

void PartitionExporter::ExportTransients() {
  const Queue& queue = context_.application().queue();
  std::vector<records::FoundMessage> transients;
  for (const auto& [position, entry] : queue.entries().all()) {
    if (!entry->is_stored() && PartitionOf(entry->envelope(), context_.count()) == number())
      transients.push_back(FoundInMemory(queue, *entry));
  }
  PartWriter writer(context_);
  for (records::FoundMessage& found : transients) Export(found, writer);
  writer.Flush();
}

// A message that has fallen due during the export still comes after all that was due before it.
storage::MovedItem::Stage PartitionExporter::StageOf(const records::QueuedMessage& message, bool is_dead,
                                                     bool is_delayed) const {
  if (is_dead) return storage::MovedItem::DEAD;
  if (message.state.suspension() != storage::StoredMessage::NOT_SUSPENDED)
    return storage::MovedItem::SUSPENDED;
  const bool was_due = message.envelope().due_at_ms() <= context_.record.outgoing().drained_at_ms();
  return is_delayed || !was_due ? storage::MovedItem::DELAYED : storage::MovedItem::DUE;
}

void PartitionExporter::Export(records::FoundMessage& found, PartWriter& writer) {
  const PartitionDeps& deps = context_.deps;
  const std::string& to = context_.record.outgoing().to();
  const bool is_stored = found.place != records::Place::kMemory;
  const bool is_dead = is_stored && found.kind() == records::Kind::kDead;
  const bool is_delayed = is_stored && found.kind() == records::Kind::kDelayed;

  storage::MovedItem item;
  if (is_dead && found.key_record) {
    const storage::BlockedKey* blocked = found.key_record->Current(deps.effects.writes);
    item.set_holds_key(blocked != nullptr && blocked->holder() == found.message.position());
  }
  const std::optional<records::QueuedMessage> message = context_.application().queue().HandOver(found, to);
  if (!message) return;
  if (!is_dead) context_.OnLeaving(message->envelope(), to);

  item.set_stage(StageOf(*message, is_dead, is_delayed));
  storage::StoredMessage& stored = *item.mutable_message() = message->state;
  if (!is_dead) stored.clear_reason();
  *stored.mutable_message() = message->content.ToMessage();
  RecordDeparture(*stored.mutable_message(), deps.settings, deps.now.wall);
  writer.Add(std::move(item));
}

}  // namespace waybill::core
