#include "broker/core/queue/key_order.h"

#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

// Further keys whose next message is parked wait on disk.
constexpr size_t kMaxQueuedReads = 4096;

}  // namespace

KeyOrder::KeyOrder(Effects& effects, const std::string& queue, QueueCounters& counters,
                   const FifoTable& fifos)
    : effects_(effects),
      queue_(queue),
      counters_(counters),
      fifos_(fifos),
      runnable_(records::Prefix(records::Kind::kRunnableKey, queue)) {
  if (counters.record().blocked_keys() == 0) runnable_.SkipTo(std::nullopt);
}

const KeyOrder::KeyState* KeyOrder::Find(const std::string& key) const {
  const auto found = keys_.find(key);
  return found == keys_.end() ? nullptr : &found->second;
}

KeyOrder::KeyState& KeyOrder::Open(const std::string& key) {
  const auto [entry, is_new] = keys_.try_emplace(key);
  if (is_new) {
    entry->second.known = counters_.record().blocked_keys() == 0;
    if (!entry->second.known) to_look_up_.push_back(key);
  }
  return entry->second;
}

uint64_t KeyOrder::HolderOf(const std::string& key) const {
  const KeyState* state = Find(key);
  return state == nullptr ? 0 : state->holder;
}

bool KeyOrder::IsBlocked(const std::string& key) const {
  const KeyState* state = Find(key);
  return state != nullptr && state->blocked;
}

bool KeyOrder::HasRecord(const std::string& key) const {
  const KeyState* state = Find(key);
  return state != nullptr && state->needs_record();
}

bool KeyOrder::WaitsForDisk(const std::string& key, uint64_t position) const {
  const KeyState& state = *Find(key);
  return (state.blocked && !state.holder_in_memory) || position > state.first_on_disk();
}

std::vector<uint64_t> KeyOrder::Waiting(const std::string& key) const {
  std::vector<uint64_t> positions;
  if (const KeyState* state = Find(key)) {
    for (const auto& [position, stored] : state->waiting) positions.push_back(position);
  }
  return positions;
}

void KeyOrder::MarkChanged(const std::string& key, KeyState& state) {
  if (!std::exchange(state.changed, true)) touched_.insert(key);
}

bool KeyOrder::Join(const std::string& key, uint64_t position, bool stored) {
  KeyState& state = Open(key);
  const bool is_free = state.known && state.holder == 0 && state.waiting.empty() && state.parked == 0;
  if (state.holder == position || (is_free && (!stored || fifos_.IsLoadedUpTo(position)))) {
    state.holder = position;
    state.holder_in_memory = true;
    return true;
  }
  state.waiting.emplace_hint(state.waiting.end(), position, stored);
  return false;
}

uint64_t KeyOrder::Advance(const std::string& key) {
  const auto found = keys_.find(key);
  if (found == keys_.end() || !found->second.known) return 0;
  KeyState& state = found->second;
  if (state.holder != 0) {
    if (!state.holder_in_memory && state.waiting.empty()) touched_.insert(key);
    return 0;
  }
  const auto next = state.waiting.begin();
  if (next != state.waiting.end() && (!next->second || next->first < state.first_on_disk())) {
    if (next->second && !fifos_.IsLoadedUpTo(next->first)) {
      waiting_for_backlog_.emplace(next->first, key);
      return 0;
    }
    state.holder = next->first;
    state.holder_in_memory = true;
    state.waiting.erase(next);
    return state.holder;
  }
  if (state.reading_from != kNone) return 0;
  if (state.first_unread != kNone) {
    QueueRead(key, state);
  } else if (state.has_record || state.parked > 0) {
    // Nothing is left to read. If the count says otherwise, damage has taken those records.
    state.parked = 0;
    MarkChanged(key, state);
  } else {
    keys_.erase(found);
  }
  return 0;
}

void KeyOrder::QueueRead(const std::string& key, KeyState& state) {
  if (state.read_queued) return;
  state.read_queued = to_read_.size() < kMaxQueuedReads || !state.waiting.empty();
  state.read_queued ? to_read_.push_back(key) : void(touched_.insert(key));
}

void KeyOrder::Block(const std::string& key) {
  KeyState& state = keys_.at(key);
  state.blocked = true;
  state.holder_segment = 0;
  state.holder_in_memory = false;
  MarkChanged(key, state);
}

void KeyOrder::MoveHolder(const std::string& key, uint64_t position, uint64_t segment) {
  KeyState& state = keys_.at(key);
  state.holder = position;
  state.holder_segment = segment;
}

void KeyOrder::AdoptHolder(const std::string& key, uint64_t position) {
  // A key can still be in memory from before its partition last left this node.
  if (const auto found = keys_.find(key); found != keys_.end()) {
    if (found->second.holder != 0) return;
    found->second.holder = position;
    return Block(key);
  }
  KeyState on_disk{.holder = position, .blocked = true};
  Save(key, on_disk);
}

void KeyOrder::Leave(const std::string& key, uint64_t position) {
  KeyState& state = keys_.at(key);
  state.waiting.erase(position);
  if (state.holder != position) return;
  state.holder = 0;
  state.holder_in_memory = false;
  if (std::exchange(state.blocked, false)) MarkChanged(key, state);
}

void KeyOrder::OnUnloaded(const std::string& key, uint64_t position, bool parked) {
  KeyState& state = keys_.at(key);
  if (parked) state.first_unread = std::min(state.first_unread, position);
  if (state.blocked && state.holder == position) {
    state.holder_in_memory = false;
  } else {
    Leave(key, position);
  }
}

void KeyOrder::OnParked(const std::string& key, uint64_t position) {
  KeyState& state = keys_.at(key);
  state.waiting.erase(position);
  state.first_unread = std::min(state.first_unread, position);
  ++state.parked;
  MarkChanged(key, state);
}

void KeyOrder::OnParkedRecordErased(const std::string& key) {
  const auto found = keys_.find(key);
  if (found == keys_.end() || found->second.parked == 0) return;
  KeyState& state = found->second;
  if (--state.parked == 0) state.first_unread = kNone;
  MarkChanged(key, state);
}

std::vector<std::string> KeyOrder::BeginLookups() {
  if (!to_look_up_.empty()) ++lookups_;
  return std::exchange(to_look_up_, {});
}

void KeyOrder::Restore(const std::string& key, records::StoreValue<storage::BlockedKey>& record) {
  KeyState& state = keys_[key];
  if (std::exchange(state.known, true)) return;
  touched_.insert(key);
  if (const storage::BlockedKey* saved = record.Current(effects_.writes)) {
    state.holder = saved->holder();
    state.holder_segment = saved->holder_segment();
    state.blocked = saved->holder() != 0;
    state.parked = saved->parked();
    if (state.parked > 0) state.first_unread = saved->first_parked();
    state.has_record = true;
    state.has_runnable_record = !state.blocked;
  } else if (record.IsDamaged(effects_.writes)) {
    // The count is lost, but the key's parked messages may still be on disk, so look for them.
    state.parked = UINT32_MAX;
    state.first_unread = 0;
    MarkChanged(key, state);
  }
}

bool KeyOrder::wants_runnable_keys() const {
  return runnable_.can_read() && !is_looking_up() && to_read_.size() < kMaxQueuedReads / 2;
}

std::vector<KeyOrder::ParkedRead> KeyOrder::BeginParkedReads(size_t max_keys) {
  std::vector<ParkedRead> reads;
  for (; !to_read_.empty() && reads.size() < max_keys; to_read_.pop_front()) {
    const auto found = keys_.find(to_read_.front());
    if (found == keys_.end() || !std::exchange(found->second.read_queued, false)) continue;
    KeyState& state = found->second;
    if (state.holder != 0 || state.first_unread == kNone) {
      touched_.insert(found->first);
      continue;
    }
    state.reading_from = std::exchange(state.first_unread, kNone);
    reads.push_back({found->first, state.reading_from});
  }
  return reads;
}

void KeyOrder::EndParkedRead(const std::string& key, std::optional<uint64_t> next) {
  KeyState& state = keys_.at(key);
  state.reading_from = kNone;
  if (state.parked > 0) state.first_unread = std::min(state.first_unread, next.value_or(kNone));
}

std::optional<std::string> KeyOrder::TakeKeyPastBacklog() {
  // Within a FIFO, the first one is the first to be reached.
  for (auto next = waiting_for_backlog_.begin(); next != waiting_for_backlog_.end();
       next = waiting_for_backlog_.lower_bound({records::FifoBase(records::FifoOf(next->first) + 1), ""})) {
    if (fifos_.IsLoadedUpTo(next->first)) return std::move(waiting_for_backlog_.extract(next).value().second);
  }
  return std::nullopt;
}

void KeyOrder::Save(const std::string& key, KeyState& state) {
  const std::string record_key = records::BlockedKeyKey(queue_, key);
  storage::Queue& queue = counters_.record();
  const bool had_record = std::exchange(state.has_record, state.needs_record());
  if (state.has_record) {
    storage::BlockedKey record;
    if (state.blocked) record.set_holder(state.holder);
    if (state.blocked) record.set_holder_segment(state.holder_segment);
    record.set_parked(state.parked);
    if (state.parked > 0) {
      record.set_first_parked(std::min({state.first_on_disk(), state.holder == 0 ? kNone : state.holder,
                                        state.waiting.empty() ? kNone : state.waiting.begin()->first}));
    }
    effects_.Put(record_key, record);
    if (!had_record) queue.set_blocked_keys(queue.blocked_keys() + 1);
  } else if (had_record) {
    effects_.Erase(record_key);
    queue.set_blocked_keys(queue.blocked_keys() - std::min<uint64_t>(queue.blocked_keys(), 1));
  }

  const bool runnable = state.has_record && !state.blocked;
  if (std::exchange(state.has_runnable_record, runnable) == runnable) return;
  std::string runnable_key = records::WithKind(records::Kind::kRunnableKey, record_key);
  runnable ? effects_.Put(std::move(runnable_key), "") : effects_.Erase(std::move(runnable_key));
}

void KeyOrder::PrepareCommit() {
  for (const std::string& key : std::exchange(touched_, {})) {
    const auto found = keys_.find(key);
    if (found == keys_.end()) continue;
    KeyState& state = found->second;
    if (std::exchange(state.changed, false)) Save(key, state);
    if (!state.known || state.holder_in_memory || !state.waiting.empty() || state.read_queued ||
        state.reading_from != kNone) {
      continue;
    }
    if (state.has_runnable_record)
      runnable_.MarkUnread(
          records::WithKind(records::Kind::kRunnableKey, records::BlockedKeyKey(queue_, key)));
    keys_.erase(found);
  }
}

}  // namespace waybill::core
