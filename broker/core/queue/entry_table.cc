#include "broker/core/queue/entry_table.h"

#include <algorithm>

namespace waybill::core {

Entry* EntryTable::Find(uint64_t position) const {
  const auto found = entries_.find(position);
  return found == entries_.end() ? nullptr : found->second.get();
}

Entry* EntryTable::NextTransient(uint64_t position) const {
  if (transient_count_ == 0) return nullptr;
  const auto found = std::find_if(entries_.upper_bound(position), entries_.end(),
                                  [](const auto& entry) { return !entry.second->is_stored(); });
  return found == entries_.end() ? nullptr : found->second.get();
}

Entry& EntryTable::Add(records::QueuedMessage&& message, Placement&& placement) {
  auto owned = std::make_unique<Entry>(std::move(message), std::move(placement));
  Entry& entry = *owned;
  entries_.emplace_hint(entries_.end(), entry.position(), std::move(owned));
  ++fifos_.Of(entry.position()).entries;
  if (!entry.is_stored()) {
    ++transient_count_;
    memory_.AddTransient(entry.weight);
    transients_.Add(entry.envelope().id(), {queue_, entry.position()});
  }
  return entry;
}

std::unique_ptr<Entry> EntryTable::Remove(Entry& entry) {
  SetPhase(entry, Entry::Phase::kTaken);
  --fifos_.Of(entry.position()).entries;
  if (!entry.is_stored()) {
    --transient_count_;
    memory_.SubtractTransient(entry.weight);
    transients_.Remove(entry.envelope().id(), {queue_, entry.position()});
  }
  return std::move(entries_.extract(entry.position()).mapped());
}

void EntryTable::SetPhase(Entry& entry, Entry::Phase phase) {
  if (entry.phase != Entry::Phase::kTaken) Unlist(entry);
  entry.phase = phase;
  if (entry.phase != Entry::Phase::kTaken) List(entry);
}

void EntryTable::CountInFifo(const Entry& entry, int sign) {
  const bool is_ready = entry.phase == Entry::Phase::kReady;
  if (is_ready && entry.is_suspect()) return;
  Fifo& fifo = fifos_.Of(entry.position());
  if (is_ready) fifo.ready += sign;
  if (entry.placement.place == records::Place::kBacklog) {
    fifo.cached_bytes += sign * entry.weight;
    fifo.group->cached_bytes += sign * entry.weight;
  }
  fifos_.scheduler().Update(fifo);
}

void EntryTable::List(Entry& entry) {
  CountInFifo(entry, +1);
  const uint64_t position = entry.position();
  if (entry.phase == Entry::Phase::kReady && entry.is_suspect()) {
    suspect_bytes_ += entry.weight;
  } else if (entry.is_stored()) {
    cache_.Add(entry.weight);
    bytes_by_phase_[static_cast<size_t>(entry.phase)] += entry.weight;
  }
  // A message that only waits for room to become a dead letter keeps the reason that it has.
  if (const Millis expiry = entry.envelope().expires_at_ms(); expiry != 0 && entry.state.reason() == 0)
    expiries_.emplace(expiry, position);
  if (entry.phase == Entry::Phase::kReady) {
    Positions& list = entry.is_suspect() ? suspects_ : ready_;
    list.insert(list.end(), position);
  } else if (entry.phase == Entry::Phase::kDeferred) {
    deferrals_.emplace(entry.deferred_until, position);
  } else if (entry.phase == Entry::Phase::kDelayed) {
    delays_.emplace(entry.envelope().due_at_ms(), position);
  }
}

void EntryTable::Unlist(Entry& entry) {
  CountInFifo(entry, -1);
  const uint64_t position = entry.position();
  if (entry.phase == Entry::Phase::kReady && entry.is_suspect()) {
    suspect_bytes_ -= entry.weight;
  } else if (entry.is_stored()) {
    cache_.Subtract(entry.weight);
    bytes_by_phase_[static_cast<size_t>(entry.phase)] -= entry.weight;
  }
  if (const Millis expiry = entry.envelope().expires_at_ms()) expiries_.erase({expiry, position});
  if (entry.phase == Entry::Phase::kReady) {
    (entry.is_suspect() ? suspects_ : ready_).erase(position);
  } else if (entry.phase == Entry::Phase::kDeferred) {
    deferrals_.erase({entry.deferred_until, position});
  } else if (entry.phase == Entry::Phase::kDelayed) {
    delays_.erase({entry.envelope().due_at_ms(), position});
  }
}

Entry* EntryTable::FirstAfter(const Positions& positions, uint64_t position) const {
  const auto next = position == 0 ? positions.begin() : positions.upper_bound(position);
  return next == positions.end() ? nullptr : Find(*next);
}

Entry* EntryTable::FirstDue(const Timers& timers, Millis now) const {
  return timers.empty() || timers.begin()->first > now ? nullptr : Find(timers.begin()->second);
}

void EntryTable::AddTimers(Wakeup& wakeup) const {
  if (!expiries_.empty()) wakeup.AtWall(expiries_.begin()->first);
  if (!deferrals_.empty()) wakeup.AtSteady(deferrals_.begin()->first);
  if (!delays_.empty()) wakeup.AtWall(delays_.begin()->first);
}

}  // namespace waybill::core
