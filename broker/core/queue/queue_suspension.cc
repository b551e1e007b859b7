// Messages that wait for a workflow's run. They are stored as delayed messages, so they take no memory and
// hold up no key, and can be traced, awaited and ended as any other.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/common/run_methods.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/list_writer.h"

namespace waybill::core {

records::FoundMessage Queue::Suspend(records::QueuedMessage&& message, Suspension why, Millis until) {
  if (message.envelope().expires_at_ms() != 0 || message.envelope().debounce_max_ms() != 0) {
    message.content = message.content.With([](wire::Message& envelope) {
      envelope.clear_expires_at_ms();
      envelope.clear_debounce_max_ms();
    });
  }
  message.state.set_suspension(why);
  message.state.set_position(NextPosition(fifos_.default_fifo()));
  Count(message, QueueCounters::Category::kDelayed, /*stored=*/true, +1);
  std::string location = records::DelayedKey(name(), until, message.position());
  storage_.MoveTo(location, message, {});
  MarkChanged();
  records::ListIndex index;
  index.Add(message.envelope());
  std::vector<std::string> index_keys = index.Keys(location);
  return {.message = std::move(message),
          .place = records::Place::kOwnRecord,
          .location = std::move(location),
          .index_keys = std::move(index_keys)};
}

Entry* Queue::TakeSuspended(records::FoundMessage& found) {
  Entry* entry = LoadIfAbsent(found);
  if (entry == nullptr) return nullptr;
  counters_.Subtract(*entry, QueueCounters::Category::kDelayed, /*stored=*/true);
  entry->state.clear_suspension();
  counters_.Add(*entry, QueueCounters::Category::kDelayed, /*stored=*/true);
  return entry;
}

void Queue::Unsuspend(records::FoundMessage& found) {
  Entry* entry = TakeSuspended(found);
  if (entry == nullptr) return;
  const std::unique_ptr<Entry> detached = Detach(*entry);
  MoveTo(records::DelayedKey(name(), deps_.now.wall, detached->position()), *detached);
}

void Queue::CountRuns(int open, int held) {
  const auto plus = [](uint64_t count, int change) {
    return change < 0 && count == 0 ? 0 : count + static_cast<uint64_t>(change);
  };
  storage::Queue& record = counters_.record();
  record.set_open_runs(plus(record.open_runs(), open));
  record.set_held_runs(plus(record.held_runs(), held));
  MarkChanged();
}

bool Queue::BelongsToRun(const records::FoundMessage& found) {
  const Suspension why = found.message.state.suspension();
  const bool is_needed =
      why != storage::StoredMessage::NOT_SUSPENDED && why != storage::StoredMessage::NEXT_START;
  return found.kind() != records::Kind::kDead && (is_needed || IsForRun(found.message.envelope()));
}

}  // namespace waybill::core
