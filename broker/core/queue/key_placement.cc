#include "broker/core/queue/key_placement.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "broker/core/common/run_methods.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {
namespace {

using records::Kind;

}  // namespace

bool IsInFifoOfKey(const records::QueuedMessage& message) {
  return !message.key().empty() && !records::IsAheadOfItsKey(message.state) && !IsForRun(message.envelope());
}

uint64_t KeyPlacement::HashOf(const std::string& key, bool stored) {
  return absl::Hash<std::pair<std::string_view, bool>>()({key, stored});
}

bool KeyPlacement::must_wait() const { return is_reading_keys() || queue_.counters_.record().unplaced() > 0; }

void KeyPlacement::Add(records::QueuedMessage&& message) {
  if (!active_) Activate();
  if (message.envelope().rule() != wire::PERSISTENT || (!must_wait() && arrivals_.empty()))
    return Place(std::move(message));
  queue_.deps_.effects.pending_bytes += message.content.weight();
  arrivals_.push_back(std::move(message));
  queue_.MarkTouched();
}

void KeyPlacement::Place(records::QueuedMessage&& message) {
  const bool stored = message.envelope().rule() == wire::PERSISTENT;
  Fifo* fifo = FifoOfKey(message.key(), stored);
  if (fifo == nullptr) fifo = FifoOfKey(message.key(), !stored);
  // A run's own messages need no order among the calls of their key, and must not wait for a limit of those.
  if (fifo == nullptr || (IsForRun(message.envelope()) && !fifo->group->method.empty()))
    fifo = &queue_.OwnFifo(message.envelope());
  message.state.set_position(queue_.NextPosition(*fifo));
  Note(message, stored);
  queue_.Append(std::move(message));
}

Fifo* KeyPlacement::FifoOfKey(const std::string& key, bool stored) {
  const auto found = last_positions_.find(HashOf(key, stored));
  if (found == last_positions_.end() || queue_.fifos_.Find(found->second) == nullptr) return nullptr;
  return &queue_.fifos_.Of(found->second);
}

void KeyPlacement::Note(uint64_t hash, uint64_t position) {
  uint64_t& last = last_positions_.try_emplace(hash, position).first->second;
  if (queue_.fifos_.Find(last) == nullptr) {
    last = position;
  } else if (records::FifoOf(last) == records::FifoOf(position)) {
    last = std::max(last, position);
  }
}

void KeyPlacement::OnLeftInOrder(const Entry& entry) {
  if (!active_ || entry.key().empty()) return;
  const auto found = last_positions_.find(HashOf(entry.key(), entry.is_stored()));
  if (found != last_positions_.end() && found->second == entry.position()) last_positions_.erase(found);
}

void KeyPlacement::Activate() {
  active_ = true;
  uint64_t stored_in_memory = 0;
  for (const auto& [position, entry] : queue_.entries_.all()) {
    if (entry->phase == Entry::Phase::kDelayed || entry->placement.IsIn(Kind::kDelayed)) continue;
    if (IsInFifoOfKey(*entry)) Note(*entry, entry->is_stored());
    if (entry->is_stored()) ++stored_in_memory;
  }
  const storage::Queue& record = queue_.counters_.record();
  if (record.keyless() || record.messages() == record.delayed() + stored_in_memory) return;
  // A message that moves between these during the reads passes through memory, and is noted there.
  for (const Kind kind : {Kind::kSegment, Kind::kParked, Kind::kRetrying}) {
    const std::string prefix = records::Prefix(kind, queue_.name());
    unread_.push_back({.begin = prefix, .end = records::PrefixEnd(prefix)});
  }
  unread_.front().begin = records::SegmentKey(queue_.name(), record.head());
}

void KeyPlacement::ReadKeys() {
  using Positions = records::Page<std::pair<uint64_t, uint64_t>>;
  reading_ = true;
  queue_.deps_.effects.ReadThen(
      queue_.owner_.lifetime(),
      [range = unread_.front()](records::MessageReader& reader) {
        const records::Page<records::FoundMessage> page = reader.ReadMessages(range);
        Positions positions{.items = {}, .next = page.next};
        for (const records::FoundMessage& found : page.items) {
          if (IsInFifoOfKey(found.message))
            positions.items.emplace_back(HashOf(found.message.key(), true), found.message.position());
        }
        return positions;
      },
      [this](Positions& positions) {
        for (const auto& [hash, position] : positions.items) Note(hash, position);
        positions.next ? void(unread_.front().begin = *positions.next) : unread_.pop_front();
        reading_ = false;
        queue_.MarkTouched();
      });
}

void KeyPlacement::PlaceArrivals() {
  if (must_wait()) return;
  for (records::QueuedMessage& message : std::exchange(arrivals_, {})) Place(std::move(message));
}

void KeyPlacement::Step() {
  storage::Queue& record = queue_.counters_.record();
  if (!active_ && record.unplaced() > 0) Activate();
  if (!active_) return;
  if (is_reading_keys() && !reading_) ReadKeys();
  const ReadCursor& delayed = queue_.storage_.delayed();
  if (record.unplaced() > 0 && !delayed.is_reading() && delayed.due() > records::kUnplacedTime) {
    // None is left to read, so damage has taken the rest.
    record.clear_unplaced();
    queue_.MarkChanged();
  }
  PlaceArrivals();
}

void KeyPlacement::PrepareCommit() {
  if (!active_) return;
  PlaceArrivals();
  for (records::QueuedMessage& message : std::exchange(arrivals_, {})) {
    storage::Queue& record = queue_.counters_.record();
    record.set_unplaced(record.unplaced() + 1);
    queue_.Delay(std::move(message), records::kUnplacedTime, queue_.fifos_.default_fifo());
  }
  if (queue_.counters_.messages() == 0 && !is_reading_keys()) {
    active_ = false;
    last_positions_ = absl::flat_hash_map<uint64_t, uint64_t>();
    sweep_at_size_ = 0;
  } else if (last_positions_.size() > sweep_at_size_) {
    absl::erase_if(last_positions_,
                   [this](const auto& entry) { return queue_.fifos_.Find(entry.second) == nullptr; });
    sweep_at_size_ = 2 * last_positions_.size();
  }
}

}  // namespace waybill::core
