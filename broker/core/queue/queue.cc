// The changes of a queued message's state.

#include "broker/core/queue/queue.h"

#include <iterator>
#include <optional>

#include "absl/status/status.h"
#include "broker/core/common/run_methods.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/status.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

using Category = QueueCounters::Category;

Category CategoryOf(const Entry& entry) {
  if (entry.placement.IsIn(records::Kind::kDead)) return Category::kDead;
  const bool delayed = entry.placement.IsIn(records::Kind::kDelayed) || entry.phase == Entry::Phase::kDelayed;
  return delayed ? Category::kDelayed : Category::kDue;
}

}  // namespace

Queue::Queue(const Deps& deps, QueueOwner& owner, QueueId id, const records::SavedQueue& saved)
    : deps_(deps),
      owner_(owner),
      id_(std::move(id)),
      counters_(id_, saved),
      fifos_(deps.memory, id_.name, counters_, saved),
      storage_({deps.effects, deps.payloads, deps.compactor}, id_.name, fifos_, saved.record) {
  deps_.registry.queues_[name()] = this;
}

Queue::~Queue() { deps_.registry.queues_.erase(name()); }

void Queue::MarkChanged() {
  changed_ = true;
  MarkTouched();
}

void Queue::MarkTouched() {
  owner_.SchedulePrepareCommit();
  owner_.Schedule();
}

void Queue::SetPaused(bool paused) {
  counters_.record().set_paused(paused);
  MarkChanged();
}

void Queue::EraseRecords() {
  PrepareCommit();
  counters_.Erase(deps_.effects);
}

void Queue::PrepareCommit() {
  placement_.PrepareCommit();
  storage::Queue& record = counters_.record();
  const auto before = std::pair(record.head(), record.blocked_keys());
  storage_.PrepareCommit(record);
  keys_.PrepareCommit();
  // A head that has only risen can wait for the next change.
  changed_ |= record.head() < before.first || record.blocked_keys() != before.second;
  if (std::exchange(changed_, false)) counters_.Save(deps_.effects);
  // The segment that has just been closed may bring timers, and a key that was dropped may be runnable.
  owner_.Schedule();
}

Fifo& Queue::OwnFifo(const wire::Message& envelope) {
  const bool is_limited =
      !rules_.limited_methods.empty() && rules_.limited_methods.contains(envelope.method());
  if (!is_limited && envelope.priority() == wire::NORMAL && envelope.tenant().empty())
    return fifos_.default_fifo();
  owner_.SchedulePrepareCommit();
  return fifos_.Open(envelope, is_limited ? std::string_view(envelope.method()) : std::string_view());
}

uint64_t Queue::NextPosition(Fifo& fifo) {
  if (fifo.number != 0) return fifos_.NextPosition(fifo);
  uint64_t position = counters_.record().last_position() + 1;
  const EntryTable::Entries& all = entries_.all();
  const auto end = fifos_.in_use() ? all.lower_bound(records::kFifoBit) : all.end();
  if (end != all.begin() && position <= std::prev(end)->first) {
    deps_.alarms.Raise("the store has lost a write: \"" + name() +
                       "\" holds messages past its last position");
    position = std::prev(end)->first + 1;
  }
  counters_.record().set_last_position(position);
  return position;
}

void Queue::Count(const records::QueuedMessage& message, Category category, bool stored, int sign) {
  storage::Queue& record = counters_.record();
  if (sign > 0 && stored && category != Category::kDead)
    record.set_keyless(message.key().empty() && (record.keyless() || record.messages() == 0));
  sign > 0 ? counters_.Add(message, category, stored) : counters_.Subtract(message, category, stored);
  if (gate_ != nullptr && sign > 0) gate_->OnPlaced(message.envelope());
  if (records::FifoOf(message.position()) == 0) return;
  fifos_.Count(message.position(), category, stored, sign);
  owner_.SchedulePrepareCommit();
}

void Queue::Push(records::QueuedMessage&& message) {
  counters_.CountPush();
  const wire::Message& envelope = message.envelope();
  const Millis due = envelope.due_at_ms();
  if (due <= deps_.now.wall) return Enqueue(std::move(message));
  Fifo& fifo = envelope.debounce_max_ms() != 0 ? DebounceFifo(envelope) : OwnFifo(envelope);
  Delay(std::move(message), due, fifo);
}

// Debounced messages are compared by their positions, so their priorities must not put them in different
// FIFOs.
Fifo& Queue::DebounceFifo(wire::Message envelope) {
  envelope.clear_priority();
  return OwnFifo(envelope);
}

void Queue::Delay(records::QueuedMessage&& message, Millis due, Fifo& fifo) {
  const bool stored = message.envelope().rule() == wire::PERSISTENT;
  message.state.set_position(NextPosition(fifo));
  Count(message, Category::kDelayed, stored, +1);
  if (!stored) {
    entries_.SetPhase(entries_.Add(std::move(message), {}), Entry::Phase::kDelayed);
    return owner_.Schedule();
  }
  const std::string location = records::DelayedKey(name(), due, message.position());
  storage_.MoveTo(location, message, {});
  if (message.envelope().debounce_max_ms() != 0 && due != records::kUnplacedTime)
    debouncer_.Check(message.key(), location);
  MarkChanged();
}

// For a message that is due.
void Queue::Enqueue(records::QueuedMessage&& message) {
  Fifo& fifo = OwnFifo(message.envelope());
  if (!message.key().empty() &&
      (fifos_.in_use() || placement_.is_active() || counters_.record().unplaced() > 0)) {
    if (gate_ != nullptr) gate_->OnPlaced(message.envelope());
    return placement_.Add(std::move(message));
  }
  message.state.set_position(NextPosition(fifo));
  Append(std::move(message));
}

// For a message that is due, and has its position.
void Queue::Append(records::QueuedMessage&& message) {
  const bool stored = message.envelope().rule() == wire::PERSISTENT;
  Count(message, Category::kDue, stored, +1);
  if (!stored) return Join(entries_.Add(std::move(message), {}));

  MarkChanged();
  const bool keep = loader_.HasRoomIn(fifos_.Of(message.position()));
  if (std::optional<Placement> placement = storage_.Append(message, keep))
    Join(entries_.Add(std::move(message), *std::move(placement)));
}

void Queue::PushDead(records::QueuedMessage&& message, DeadLetterReason reason,
                     std::unique_ptr<wire::ReplyMetadata> reply_metadata) {
  message.state.set_position(NextPosition(OwnFifo(message.envelope())));
  message.state.set_reason(reason);
  Entry letter(std::move(message), {});
  letter.reply_metadata = std::move(reply_metadata);
  WriteDeadLetter(letter);
}

const Fifo* Queue::FrontFifo() {
  const Entry* suspect = one_per_key_ ? nullptr : entries_.NextSuspect(0);
  return suspect != nullptr ? &fifos_.Of(suspect->position()) : fifos_.scheduler().Next();
}

Entry* Queue::FirstUnexpired(uint64_t position, bool suspect) {
  // An owner that keeps the whole order must not get a later message while an earlier one's key is looked up.
  while (!is_paused() && (one_per_key_ || !keys_.is_looking_up())) {
    uint64_t after = position;
    if (after == 0 && !suspect && fifos_.in_use()) {
      const Fifo* fifo = FrontFifo();
      if (fifo == nullptr) return nullptr;
      after = records::FifoBase(fifo->number);
    }
    Entry* entry = suspect ? entries_.NextSuspect(after) : entries_.NextReady(after);
    if (Entry* other = one_per_key_ ? nullptr : entries_.NextSuspect(after);
        other != nullptr && (entry == nullptr || other->position() < entry->position())) {
      entry = other;
    }
    if (entry == nullptr || (!suspect && records::FifoOf(entry->position()) != records::FifoOf(after)))
      return nullptr;
    if (!entry->IsExpired(deps_.now.wall)) return entry;
    Expire(*entry);
  }
  return nullptr;
}

std::unique_ptr<Entry> Queue::Detach(Entry& entry) {
  entry.is_stored() ? MarkTouched() : owner_.Schedule();
  return entries_.Remove(entry);
}

std::unique_ptr<Entry> Queue::DetachAndUncount(Entry& entry) {
  Count(entry, CategoryOf(entry), entry.is_stored(), -1);
  if (storage::Queue& record = counters_.record();
      record.unplaced() > 0 && records::IsUnplaced(entry.placement.location))
    record.set_unplaced(record.unplaced() - 1);
  if (placement_.is_active() && keys_.HolderOf(entry.key()) == entry.position())
    placement_.OnLeftInOrder(entry);
  changed_ |= entry.is_stored();
  return Detach(entry);
}

void Queue::MoveTo(const std::string& location, Entry& detached) {
  if (detached.placement.IsIn(records::Kind::kParked)) keys_.OnParkedRecordErased(detached.key());
  storage_.MoveTo(location, detached, detached.placement);
  if (gate_ != nullptr) gate_->OnPlaced(detached.envelope());
  MarkChanged();
}

void Queue::Erase(Entry& detached) {
  if (detached.placement.IsIn(records::Kind::kParked)) keys_.OnParkedRecordErased(detached.key());
  storage_.Erase(detached);
}

// A message that has a record of its own already only replaces that.
bool Queue::HasRoomToMove(const Entry& entry) const {
  constexpr size_t kRecordOverhead = 64;
  const size_t bytes = kRecordOverhead + entry.state.ByteSizeLong() + (entry.is_stored() ? 0 : entry.weight);
  return entry.placement.IsIn(records::Kind::kRetrying) ? deps_.disk.AllowsRewrite(bytes)
                                                        : deps_.disk.AllowsGrowth(bytes);
}

void Queue::Defer(Entry& entry, Millis delay, std::string waiting_for) {
  Take(entry);
  entry.deferred_until = deps_.now.steady + delay;
  entry.waiting_for = std::move(waiting_for);
  entries_.SetPhase(entry, Entry::Phase::kDeferred);
  owner_.Schedule();
}

void Queue::EndDeferral(Entry& entry) {
  entry.waiting_for.clear();
  const DeadLetterReason reason = entry.state.reason();
  reason == admin::MessageReport::NO_REASON ? MakeReady(entry) : DeadLetter(entry, reason);
}

// A delayed message takes its place in the queue, and so in its key, when it is due.
void Queue::EndDelay(Entry& entry) {
  if (entry.lost) return DropLost(entry);
  const bool was_unplaced = records::IsUnplaced(entry.placement.location) && placement_.is_active();
  was_unplaced ? placement_.Place(Withdraw(entry)) : Enqueue(Withdraw(entry));
}

void Queue::Retry(Entry& entry, Millis delay) {
  if (entry.IsExpired(deps_.now.wall)) return Expire(entry);
  if (!entry.is_stored()) return Defer(entry, delay, "");
  if (!HasRoomToMove(entry)) {
    deps_.disk.ReportWaiting();
    return Defer(entry, delay, "");
  }
  const std::unique_ptr<Entry> detached = Detach(entry);
  MoveTo(records::RetryingKey(name(), deps_.now.steady + delay, detached->position()), *detached);
  if (keys_.HolderOf(detached->key()) == detached->position()) BlockKey(detached->key());
}

void Queue::DeadLetter(Entry& entry, DeadLetterReason reason) {
  // A shipped or delayed message cannot be deferred, so it moves even if the disk is nearly full.
  const bool must_move =
      entry.placement.place == records::Place::kShipment || CategoryOf(entry) == Category::kDelayed;
  if (!must_move && !HasRoomToMove(entry)) {
    deps_.disk.ReportWaiting();
    Take(entry);
    entry.state.set_reason(reason);
    return Defer(entry, DiskBudget::kRetryInterval, DiskBudget::kWaitReason);
  }
  const std::unique_ptr<Entry> letter = DetachAndUncount(entry);
  letter->state.set_reason(reason);
  WriteDeadLetter(*letter);
}

void Queue::WriteDeadLetter(Entry& detached) {
  detached.state.set_ended_at_ms(deps_.now.wall);
  detached.state.clear_departed_at_ms();
  Count(detached, Category::kDead, /*stored=*/true, +1);
  if (detached.state.reason() != admin::MessageReport::UNSEEN) counters_.CountDeadLetter();
  MoveTo(records::DeadKey(name(), detached.position()), detached);
  const bool holds_key = rules_.dead_letter_holds_key && !IsForRun(detached.envelope()) &&
                         !rules_.workflow_methods.contains(detached.envelope().method()) &&
                         detached.state.reason() != admin::MessageReport::UNSEEN &&
                         keys_.HolderOf(detached.key()) == detached.position();
  holds_key ? BlockKey(detached.key()) : LeaveKey(detached);
  deps_.observer.OnDeadLetter(*this, detached);
}

void Queue::End(Entry& entry, FinalState state, std::string reply) {
  if (state == admin::MessageReport::FORWARDED) placement_.OnLeftInOrder(entry);
  const std::unique_ptr<Entry> ended = DetachAndUncount(entry);
  Erase(*ended);
  deps_.payloads.Release(*ended);
  LeaveKey(*ended);
  if (state == admin::MessageReport::HANDLED) {
    counters_.record().set_handled(counters_.record().handled() + 1);
    MarkChanged();
  }
  if (!ended->placement.IsIn(records::Kind::kDead)) ended->state.clear_reason();
  ended->state.set_final_state(state);
  ended->state.set_ended_at_ms(deps_.now.wall);
  deps_.observer.OnEnded(*this, *ended, std::move(reply));
}

void Queue::DropLost(Entry& entry) {
  deps_.alarms.Raise("the store has lost messages of \"" + name() +
                     "\" to damage; their keys go on without them");
  *entry.state.mutable_last_error() =
      wire::Encode(absl::DataLossError("the broker's store has lost the message"), wire::MAY_HAVE_RUN);
  End(entry, admin::MessageReport::DROPPED);
}

records::QueuedMessage Queue::Withdraw(Entry& entry) {
  placement_.OnLeftInOrder(entry);
  const std::unique_ptr<Entry> withdrawn = DetachAndUncount(entry);
  Erase(*withdrawn);
  LeaveKey(*withdrawn);
  records::QueuedMessage message{.content = std::move(withdrawn->content),
                                 .needed_commit = deps_.effects.next_commit};
  if (withdrawn->state.has_payload()) *message.state.mutable_payload() = withdrawn->state.payload();
  return message;
}

void Queue::Unload(Entry& entry) {
  const std::unique_ptr<Entry> unloaded = Detach(entry);
  storage_.Unload(*unloaded);
  if (!keys_.Contains(unloaded->key())) return;
  keys_.OnUnloaded(unloaded->key(), unloaded->position(), unloaded->placement.IsIn(records::Kind::kParked));
  PassTurn(unloaded->key());
}

std::vector<std::string> Queue::WriteShipment(const std::string& location, std::span<Entry* const> entries) {
  MarkChanged();
  return storage_.WriteShipment(location, entries);
}

bool Queue::IsCurrent(records::FoundMessage& found) {
  if (found.place == records::Place::kMemory) return entries_.Find(found.message.position()) != nullptr;
  return storage_.IsCurrent(found);
}

Entry* Queue::LoadIfAbsent(records::FoundMessage& found) {
  if (entries_.Find(found.message.position()) != nullptr || !IsCurrent(found)) return nullptr;
  MarkTouched();
  if (found.key_record && counters_.record().blocked_keys() > 0)
    keys_.Restore(found.message.key(), *found.key_record);
  fifos_.Ensure(found.message);
  Placement placement = storage_.Load(found);
  return &entries_.Add(std::move(found.message), std::move(placement));
}

Queue::Removal Queue::RemoveForRun(records::FoundMessage& found, FinalState state) {
  if (!IsCurrent(found)) return Removal::kMoved;
  Entry* entry = entries_.Find(found.message.position());
  if (found.place == records::Place::kShipment || (entry != nullptr && entry->phase == Entry::Phase::kTaken))
    return Removal::kTaken;
  End(entry != nullptr ? *entry : *LoadIfAbsent(found), state);
  return Removal::kRemoved;
}

// A redriven message keeps its position, so it is the oldest in the queue. If it held its key, it still does.
bool Queue::Redrive(records::FoundMessage& found) {
  Entry* entry = LoadIfAbsent(found);
  if (entry == nullptr) return false;
  if (entry->lost) {
    DropLost(*entry);
    return false;
  }
  const std::unique_ptr<Entry> letter = DetachAndUncount(*entry);
  deps_.observer.OnRedriven(*letter);
  storage::StoredMessage& state = letter->state;
  state.set_redriven(true);
  state.set_waiting_since_ms(deps_.now.wall);
  if (letter->envelope().trail_size() > deps_.settings.hop_limit) state.set_trail_reset(true);
  state.clear_attempts();
  state.clear_reason();
  state.clear_ended_at_ms();
  if (letter->envelope().expires_at_ms() != 0)
    letter->content = letter->content.With([](wire::Message& envelope) { envelope.clear_expires_at_ms(); });
  Count(*letter, Category::kDue, /*stored=*/true, +1);
  MoveTo(records::RetryingKey(name(), deps_.now.steady, letter->position()), *letter);
  return true;
}

bool Queue::ReplaceDeadLetter(records::FoundMessage& found, records::EncodedMessage content) {
  Entry* entry = LoadIfAbsent(found);
  if (entry == nullptr) return false;
  const std::unique_ptr<Entry> old = DetachAndUncount(*entry);
  Erase(*old);
  deps_.payloads.Release(*old);
  if (content.envelope().key() != old->key()) LeaveKey(*old);
  Entry letter({.content = std::move(content), .state = old->state}, {});
  Count(letter, Category::kDead, /*stored=*/true, +1);
  MoveTo(records::DeadKey(name(), letter.position()), letter);
  return true;
}

}  // namespace waybill::core
