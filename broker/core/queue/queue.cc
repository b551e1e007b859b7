// A message's way through a queue.

#include "broker/core/queue/queue.h"

namespace waybill::core {
namespace {

// Past this, messages behind keys are parked, so that they never crowd out those of other keys.
constexpr uint64_t kMaxBytesInLines = 4 * kMiB;

}  // namespace

Queue::Queue(Commons& commons, Task& owner, Endings& endings, std::string name,
             const records::SavedQueue& saved)
    : commons_(commons),
      owner_(owner),
      endings_(endings),
      name_(std::move(name)),
      record_(saved.record),
      stored_ages_(saved.ages),
      has_ages_record_(!saved.ages.empty()),
      shelf_(commons, name_, saved.record),
      keys_(commons, name_, saved.blocked_keys) {}

bool Queue::IsKeyed(const storage::Stored& stored) const {
  const std::string& key = stored.message().key();
  return !key.empty() && (one_per_key_ || keys_.Find(key) != nullptr);
}

uint64_t Queue::NextPosition() {
  uint64_t position = record_.last_position() + 1;
  if (!entries_.empty() && position <= entries_.rbegin()->first) {
    commons_.Alarm("the store has lost a write: \"" + name_ + "\" holds messages past its last position");
    while (entries_.contains(position)) ++position;
  }
  record_.set_last_position(position);
  return position;
}

void Queue::Changed() {
  changed_ = true;
  owner_.SealLater();
  owner_.Stir();
}

void Queue::Push(wire::Message&& message) {
  storage::Stored stored;
  *stored.mutable_message() = std::move(message);
  stored.set_position(NextPosition());
  const bool on_disk = stored.message().rule() == wire::PERSISTENT;
  const Millis due = stored.message().due_at_ms();
  Count(stored, on_disk, +1, /*is_due=*/due <= commons_.now.wall);
  ++pushed_;
  if (on_disk && due > commons_.now.wall) {
    record_.set_delayed(record_.delayed() + 1);
    shelf_.Put(records::DelayedKey(name_, due, stored.position()), stored);
  } else if (on_disk) {
    Append(std::move(stored));
  } else if (Entry& entry = Remember(std::move(stored), nullptr); due > commons_.now.wall) {
    entry.state = Entry::State::kDelayed;
    transient_delays_.emplace(due, entry.position());
  } else {
    Join(entry);
  }
}

void Queue::PushDead(wire::Message&& message, Reason reason, wire::Status error) {
  storage::Stored stored;
  *stored.mutable_message() = std::move(message);
  *stored.mutable_last_error() = std::move(error);
  stored.set_position(NextPosition());
  Inter(stored, reason);
}

void Queue::SetPaused(bool paused) {
  record_.set_paused(paused);
  Changed();
}

void Queue::SetOnePerKey(bool one_per_key) {
  if (std::exchange(one_per_key_, one_per_key) || !one_per_key) return;
  for (const uint64_t position : absl::btree_set<uint64_t>(ready_)) {
    Unlist(At(position));
    Join(At(position));
  }
}

void Queue::Dissolve() {
  Seal();
  commons_.effects.Erase(records::Prefix(records::Kind::kQueue, name_));
}

void Queue::Append(storage::Stored&& stored) {
  if (std::shared_ptr<Home> home = shelf_.Append(stored, HasRoom()))
    Join(Remember(std::move(stored), std::move(home)));
}

Entry& Queue::Remember(storage::Stored&& stored, std::shared_ptr<Home> home) {
  auto owned = std::make_unique<Entry>();
  Entry& entry = *owned;
  entry.stored = std::move(stored);
  entry.home = std::move(home);
  entry.weight = wire::Weight(entry.message());
  entries_.emplace_hint(entries_.end(), entry.position(), std::move(owned));
  if (entry.home) {
    cached_bytes_ += entry.weight;
    commons_.cached_bytes += entry.weight;
  } else {
    commons_.transient_bytes += entry.weight;
    commons_.transients.emplace(entry.message().id().stream(), entry.message().id().number(), name_,
                                entry.position());
  }
  if (const Millis expiry = entry.message().expires_at_ms()) expiries_.emplace(expiry, entry.position());
  return entry;
}

// Takes the entry off whichever list it is on, but not off its key's.
void Queue::Unlist(Entry& entry) {
  switch (std::exchange(entry.state, Entry::State::kTaken)) {
    case Entry::State::kReady:
      ready_.erase(entry.position());
      break;
    case Entry::State::kBehindKey:
      if (entry.home) waiting_bytes_ -= entry.weight;
      break;
    case Entry::State::kResting:
      rests_.erase({entry.wake, entry.position()});
      break;
    case Entry::State::kDelayed:
      transient_delays_.erase({entry.message().due_at_ms(), entry.position()});
      break;
    case Entry::State::kTaken:
    case Entry::State::kStalled:
      break;
  }
}

// The message leaves memory and its record on disk. It stays counted, and keeps its turn.
storage::Stored Queue::Forget(Entry& entry) {
  Unlist(entry);
  const uint64_t position = entry.position();
  if (const Millis expiry = entry.message().expires_at_ms()) expiries_.erase({expiry, position});
  if (entry.home) {
    cached_bytes_ -= entry.weight;
    commons_.cached_bytes -= entry.weight;
    if (records::KindOf(entry.home->location) == records::Kind::kParked) keys_.OnUnparked(entry.key());
    shelf_.Leave(entry.home, position);
    Changed();
  } else {
    commons_.transient_bytes -= entry.weight;
    commons_.transients.erase(
        {entry.message().id().stream(), entry.message().id().number(), name_, position});
  }
  storage::Stored stored = std::move(entry.stored);
  entries_.erase(position);
  return stored;
}

void Queue::Join(Entry& entry) {
  if (!IsKeyed(entry.stored)) return MakeReady(entry);
  switch (
      keys_.Join(entry.key(), entry.position(), entry.home != nullptr, waiting_bytes_ > kMaxBytesInLines)) {
    case KeyLines::Place::kHolder:
      return MakeReady(entry);
    case KeyLines::Place::kWaiting:
      return MakeWait(entry);
    case KeyLines::Place::kParked:
      return Park(entry);
  }
}

void Queue::MakeReady(Entry& entry) {
  Unlist(entry);
  entry.state = Entry::State::kReady;
  ready_.insert(ready_.end(), entry.position());
  owner_.Stir();
}

void Queue::MakeWait(Entry& entry) {
  entry.state = Entry::State::kBehindKey;
  if (entry.home) waiting_bytes_ += entry.weight;
}

void Queue::Park(Entry& entry) {
  const storage::Stored stored = Forget(entry);
  const std::string location = records::ParkedKey(name_, stored.message().key(), stored.position());
  shelf_.Put(location, stored);
  keys_.OnParked(stored.message().key(), location);
}

// The wait may now be long, so what is behind the holder goes to disk and pins no run.
void Queue::Block(const std::string& key) {
  keys_.Block(key);
  absl::btree_set<uint64_t>& waiting = keys_.Find(key)->waiting;
  for (auto position = waiting.begin(); position != waiting.end();) {
    if (Entry& entry = At(*position); entry.home) {
      position = waiting.erase(position);
      Park(entry);
    } else {
      ++position;
    }
  }
}

void Queue::PassTurn(const std::string& key) {
  if (const uint64_t next = keys_.Advance(key)) MakeReady(At(next));
  owner_.Stir();
}

Entry* Queue::Front(uint64_t after) {
  while (!record_.paused()) {
    const auto next = after == 0 ? ready_.begin() : ready_.upper_bound(after);
    if (next == ready_.end()) break;
    Entry& entry = At(*next);
    const Millis expiry = entry.message().expires_at_ms();
    if (expiry == 0 || expiry > commons_.now.wall) return &entry;
    Expire(entry);
  }
  return nullptr;
}

void Queue::Take(Entry& entry) { Unlist(entry); }

void Queue::Stall(Entry& entry) {
  Unlist(entry);
  entry.state = Entry::State::kStalled;
}

void Queue::Unstall(const std::string& key) {
  const KeyLines::Line* line = keys_.Find(key);
  const Entry* holder = line == nullptr ? nullptr : Find(line->holder);
  if (holder != nullptr && holder->state == Entry::State::kStalled) MakeReady(At(line->holder));
}

bool Queue::IsTaken(const std::string& key) const {
  const KeyLines::Line* line = keys_.Find(key);
  const Entry* holder = line == nullptr ? nullptr : Find(line->holder);
  return holder != nullptr && holder->state == Entry::State::kTaken;
}

void Queue::GiveBack(Entry& entry) {
  // Its timer may have passed it by while it was taken.
  if (const Millis expiry = entry.message().expires_at_ms()) expiries_.emplace(expiry, entry.position());
  MakeReady(entry);
}

void Queue::Rest(Entry& entry, Millis delay) {
  if (const Millis expiry = entry.message().expires_at_ms()) expiries_.emplace(expiry, entry.position());
  entry.state = Entry::State::kResting;
  entry.wake = commons_.now.steady + delay;
  rests_.emplace(entry.wake, entry.position());
  owner_.Stir();
}

void Queue::Retry(Entry& entry, Millis delay) {
  if (!entry.home) return Rest(entry, delay);
  const storage::Stored stored = Forget(entry);
  shelf_.Put(records::RetryingKey(name_, commons_.now.steady + delay, stored.position()), stored);
  const KeyLines::Line* line = keys_.Find(stored.message().key());
  if (line != nullptr && line->holder == stored.position()) Block(stored.message().key());
}

void Queue::Bury(Entry& entry, Reason reason) {
  Uncount(entry);
  storage::Stored stored = Forget(entry);
  Inter(stored, reason);
}

void Queue::Expire(Entry& entry) { Bury(entry, admin::MessageReport::EXPIRED); }

void Queue::End(Entry& entry, Fate fate, std::string reply) {
  Uncount(entry);
  storage::Stored stored = Forget(entry);
  Conclude(stored, fate, std::move(reply));
}

Queue::Cargo Queue::Ship(Entry& entry) {
  const bool on_disk = entry.home != nullptr;
  Changed();
  return {Forget(entry), on_disk};
}

void Queue::EndShipped(Cargo& cargo) {
  Count(cargo.stored, cargo.on_disk, -1);
  Conclude(cargo.stored, admin::MessageReport::FORWARDED, {});
}

void Queue::BuryShipped(Cargo& cargo, wire::Status error) {
  Count(cargo.stored, cargo.on_disk, -1);
  *cargo.stored.mutable_last_error() = std::move(error);
  Inter(cargo.stored, admin::MessageReport::UNROUTABLE);
}

wire::Message Queue::Withdraw(Entry& entry) {
  Uncount(entry);
  return std::move(*Forget(entry).mutable_message());
}

void Queue::Conclude(storage::Stored& stored, Fate fate, std::string reply) {
  Changed();
  if (fate == admin::MessageReport::HANDLED) record_.set_handled(record_.handled() + 1);
  if (IsKeyed(stored)) {
    keys_.Leave(stored.message().key(), stored.position());
    PassTurn(stored.message().key());
  }
  stored.set_fate(fate);
  stored.set_ended_at_ms(commons_.now.wall);
  endings_.OnEnded(*this, stored, std::move(reply));
}

void Queue::Inter(storage::Stored& stored, Reason reason) {
  Changed();
  record_.set_dead(record_.dead() + 1);
  stored.set_reason(reason);
  stored.set_ended_at_ms(commons_.now.wall);
  shelf_.Put(records::DeadKey(name_, stored.position()), stored);
  if (IsKeyed(stored)) {
    const std::string& key = stored.message().key();
    const KeyLines::Line* line = keys_.Find(key);
    if (rules_.dead_letter_holds_key && line != nullptr && line->holder == stored.position()) {
      Block(key);
    } else {
      keys_.Leave(key, stored.position());
      PassTurn(key);
    }
  }
  endings_.OnBuried(*this, stored);
}

void Queue::Seal() {
  if (!std::exchange(changed_, false)) return;
  shelf_.Seal(record_);
  keys_.Seal();
  SealAges();
  commons_.effects.Put(records::Prefix(records::Kind::kQueue, name_), record_);
  // The run that has just been closed may bring timers.
  owner_.Stir();
}

}  // namespace waybill::core
