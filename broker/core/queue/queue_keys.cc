// How a queue applies what its KeyOrder decides.

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/keys.h"

namespace waybill::core {

void Queue::SetOnePerKey(bool one_per_key) {
  if (std::exchange(one_per_key_, one_per_key) || !one_per_key) return;
  std::vector<Entry*> ready;
  for (const auto& [position, entry] : entries_.all()) {
    if (entry->phase == Entry::Phase::kReady) ready.push_back(entry.get());
  }
  for (Entry* entry : ready) Join(*entry);
}

void Queue::MakeReady(Entry& entry) {
  entries_.SetPhase(entry, Entry::Phase::kReady);
  if (!rules_.limited_methods.empty() && rules_.workflow_methods.contains(entry.envelope().method()) &&
      !fifos_.Of(entry.position()).group->method.empty())
    behind_limit_.insert(entry.position());
  owner_.Schedule();
}

// Makes a message ready, or has it wait behind its key. While `one_per_key_` is off, it waits only if its key
// is still in use from when that was on.
void Queue::Join(Entry& entry) {
  if (entry.lost) return DropLost(entry);
  if (placement_.is_reading_keys() && IsInFifoOfKey(entry)) placement_.Note(entry, entry.is_stored());
  const bool is_ordered = !entry.key().empty() && (one_per_key_ || keys_.Contains(entry.key()) ||
                                                   counters_.record().blocked_keys() > 0);
  if (!is_ordered || keys_.Join(entry.key(), entry.position(), entry.is_stored())) return MakeReady(entry);
  entries_.SetPhase(entry, Entry::Phase::kBehindKey);
  owner_.Schedule();
  const std::string key = entry.key();
  if (CanPark(entry) && keys_.WaitsForDisk(key, entry.position())) TryPark(entry);
  PassTurn(key);
}

void Queue::PassTurn(const std::string& key) {
  if (const uint64_t next = keys_.Advance(key)) MakeReady(*entries_.Find(next));
  if (keys_.HasRecord(key) || counters_.record().blocked_keys() > 0) MarkTouched();
}

void Queue::LeaveKey(const Entry& detached) {
  if (!keys_.Contains(detached.key())) return;
  keys_.Leave(detached.key(), detached.position());
  PassTurn(detached.key());
}

// The wait may be long now, so the messages behind the holder leave memory.
void Queue::BlockKey(const std::string& key) {
  keys_.Block(key);
  for (const uint64_t position : keys_.Waiting(key)) {
    Entry& entry = *entries_.Find(position);
    if (entry.placement.IsIn(records::Kind::kParked)) {
      Unload(entry);
    } else if (CanPark(entry)) {
      TryPark(entry);
    }
  }
}

void Queue::OnKeyKnown(const std::string& key) {
  for (const uint64_t position : keys_.Waiting(key)) {
    Entry& entry = *entries_.Find(position);
    if (entry.phase != Entry::Phase::kBehindKey) continue;
    if (!one_per_key_ && !keys_.HasRecord(key) && keys_.HolderOf(key) == 0) {
      keys_.Leave(key, position);
      MakeReady(entry);
    } else if (CanPark(entry) && keys_.WaitsForDisk(key, position)) {
      TryPark(entry);
    }
  }
  PassTurn(key);
}

// An expired message stays for its timer, which is about to fire.
bool Queue::CanPark(const Entry& entry) const {
  return entry.phase == Entry::Phase::kBehindKey && entry.is_stored() &&
         !entry.placement.IsIn(records::Kind::kParked) && !entry.IsExpired(deps_.now.wall);
}

// A message that finds no room on the disk waits in memory.
bool Queue::TryPark(Entry& entry) {
  const std::string location = records::ParkedKey(name(), entry.key(), entry.position());
  const size_t bytes = 2 * location.size();
  if (keys_.IsBlocked(entry.key()) ? !deps_.disk.AllowsGrowth(bytes) : !deps_.disk.AllowsLookAhead(bytes))
    return false;
  const std::unique_ptr<Entry> parked = Detach(entry);
  MoveTo(location, *parked);
  keys_.OnParked(parked->key(), parked->position());
  return true;
}

void Queue::ResumeKey(const std::string& key) {
  Entry* holder = entries_.Find(keys_.HolderOf(key));
  if (holder != nullptr && holder->phase == Entry::Phase::kBehindDirectCall) MakeReady(*holder);
}

bool Queue::IsKeyTaken(const std::string& key) const {
  const Entry* holder = entries_.Find(keys_.HolderOf(key));
  return holder != nullptr && holder->phase == Entry::Phase::kTaken;
}

}  // namespace waybill::core
