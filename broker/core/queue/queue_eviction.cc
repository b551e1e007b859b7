// Taking messages out of a queue from the middle: cancelling, purging, and dead letters.

#include <algorithm>
#include <iterator>

#include "broker/core/queue/queue.h"

namespace waybill::core {

using records::Kind;

std::vector<storage::Stored> Queue::Extract(records::Record& record, Pick pick) {
  const auto picked = std::stable_partition(record.messages.begin(), record.messages.end(),
                                            [&](const storage::Stored& stored) { return !pick(stored); });
  std::vector<storage::Stored> extracted(std::make_move_iterator(picked),
                                         std::make_move_iterator(record.messages.end()));
  if (extracted.empty()) return extracted;
  record.messages.erase(picked, record.messages.end());
  shelf_.Rewrite(record);
  Changed();

  const Kind kind = records::KindOf(record.location);
  for (const storage::Stored& stored : extracted) {
    if (kind == Kind::kDead) {
      record_.set_dead(record_.dead() - 1);
      continue;
    }
    Count(stored, /*on_disk=*/true, -1, /*is_due=*/kind != Kind::kDelayed);
    if (kind == Kind::kDelayed) record_.set_delayed(record_.delayed() - 1);
    if (kind == Kind::kParked) keys_.OnUnparked(stored.message().key());
  }
  return extracted;
}

Queue::Evicted Queue::Evict(records::Record& record, Pick pick, Fate fate) {
  Evicted evicted;
  const bool changed = commons_.effects.Changed(record.location);
  const bool in_memory =
      shelf_.IsLoadedRun(record.location) ||
      (records::KindOf(record.location) != Kind::kRun && entries_.contains(record.messages[0].position()));
  if (!changed && !in_memory) {
    for (storage::Stored& stored : Extract(record, pick)) {
      Conclude(stored, fate, {});
      ++evicted.count;
    }
    return evicted;
  }
  for (const storage::Stored& stored : record.messages) {
    if (pick(stored)) evicted += changed ? Evicted{.moved = 1} : Evict(stored.position(), fate);
  }
  return evicted;
}

Queue::Evicted Queue::Evict(uint64_t position, Fate fate) {
  const Entry* entry = Find(position);
  if (entry == nullptr) return {.moved = 1};
  if (entry->state == Entry::State::kTaken) return {.taken = 1};
  End(At(position), fate);
  return {.count = 1};
}

// It keeps its position: it is the oldest, and if it holds its key it still does.
bool Queue::Revive(records::Record& record) {
  if (commons_.effects.Changed(record.location)) return false;
  for (storage::Stored& stored : Extract(record, [](const storage::Stored&) { return true; })) {
    endings_.OnRevived(stored);
    // It gets its hops back too.
    if (auto& trail = *stored.mutable_message()->mutable_trail();
        trail.size() > commons_.settings.hop_limit) {
      trail.erase(trail.begin() + 1, trail.end() - 1);
    }
    stored.clear_attempts();
    stored.clear_reason();
    stored.clear_ended_at_ms();
    stored.mutable_message()->clear_expires_at_ms();
    Count(stored, /*on_disk=*/true, +1);
    shelf_.Put(records::RetryingKey(name_, commons_.now.steady, stored.position()), stored);
  }
  return true;
}

bool Queue::HasMoved(const std::string& location, uint64_t position) const {
  return commons_.effects.Changed(location) || (shelf_.IsLoadedRun(location) && !entries_.contains(position));
}

const Entry* Queue::Find(uint64_t position) const {
  const auto found = entries_.find(position);
  return found == entries_.end() ? nullptr : found->second.get();
}

const Entry* Queue::NextTransient(uint64_t position) const {
  if (transient_.messages == 0) return nullptr;
  const auto found = std::find_if(entries_.upper_bound(position), entries_.end(),
                                  [](const auto& entry) { return !entry.second->home; });
  return found == entries_.end() ? nullptr : found->second.get();
}

bool Queue::IsBehindKey(const storage::Stored& stored) const {
  const KeyLines::Line* line = IsKeyed(stored) ? keys_.Find(stored.message().key()) : nullptr;
  return line != nullptr && line->holder != 0 && line->holder != stored.position();
}

}  // namespace waybill::core
