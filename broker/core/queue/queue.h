#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/common/alarms.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/memory_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/debouncer.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/entry_table.h"
#include "broker/core/queue/fifo_loader.h"
#include "broker/core/queue/fifo_table.h"
#include "broker/core/queue/key_order.h"
#include "broker/core/queue/key_placement.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue_counters.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/queue/queue_loader.h"
#include "broker/core/queue/queue_observer.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/queue/queue_storage.h"
#include "broker/core/queue/segment_compactor.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// The messages that wait for one receiver: by priority, tenants in turn, then oldest first; one at a time for
// each key, and each no sooner than it is due. This class moves a message from one state to the next. Its
// parts do the rest:
//
//   QueueStorage   the records on disk
//   EntryTable     the messages in memory, which are the head of the queue
//   QueueLoader    which messages those are
//   KeyOrder       whose turn it is within each key
//   QueueCounters  counts and ages
//   FifoTable      a FIFO for each priority and tenant, and whose turn it is among those
//   FifoLoader     which of their messages are in memory, while there are several
//   KeyPlacement   which FIFO a message with a key joins
//   Debouncer      which debounced messages are replaced
//
// The owner takes the front message and later says what became of it. The queue schedules the owner whenever
// there may be a new front, and the owner passes its own Step() and PrepareCommit() on.
class Queue {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Alarms& alarms;
    MemoryBudget& memory;
    DiskBudget& disk;
    PayloadStore& payloads;
    SegmentCompactor& compactor;
    QueueRegistry& registry;
    QueueObserver& observer;
  };

  struct Rules {
    bool dead_letter_holds_key = false;
    // Where dead letters are reported, if anywhere.
    std::string faults{};
    // These get FIFOs of their own, so that one which waits for a limit holds up no other method.
    std::set<std::string, std::less<>> limited_methods{};
    // Workflows and their signals. A dead letter of one holds no key, since that would stop a run.
    std::set<std::string, std::less<>> workflow_methods{};
  };

  // What came of removing a message that was found in the store.
  enum class Removal : uint8_t { kRemoved, kTaken, kMoved };

  // What came of moving a message to its own FIFO.
  enum class Move : uint8_t { kMoved, kStays, kNoRoom };

  Queue(const Deps& deps, QueueOwner& owner, QueueId id, const records::SavedQueue& saved);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  const QueueId& id() const { return id_; }
  const std::string& name() const { return id_.name; }
  QueueOwner& owner() const { return owner_; }
  const Rules& rules() const { return rules_; }
  const QueueCounters& counters() const { return counters_; }
  const EntryTable& entries() const { return entries_; }
  const KeyOrder& keys() const { return keys_; }
  const FifoTable& fifos() const { return fifos_; }
  FifoTable& fifos() { return fifos_; }
  const QueueLoader& loader() const { return loader_; }
  bool is_paused() const { return counters_.record().paused(); }
  // Whether it holds no message and no dead letter.
  bool empty() const {
    return counters_.messages() == 0 && counters_.record().dead() == 0 && !placement_.has_arrivals();
  }
  // Whether a message is due, even if it has yet to join its key's FIFO.
  bool has_due() const {
    return counters_.messages() > counters_.delayed() || counters_.record().unplaced() > 0 ||
           placement_.has_arrivals();
  }

  void SetRules(Rules rules) { rules_ = std::move(rules); }
  void SetPaused(bool paused);
  // Whether a key's next message waits until the one before has ended. An owner that keeps the order of the
  // whole queue by itself needs no such wait.
  void SetOnePerKey(bool one_per_key);
  // For an empty queue that is about to be destroyed.
  void EraseRecords();

  void Push(records::QueuedMessage&& message);
  // Adds a message that is a dead letter from the start.
  void PushDead(records::QueuedMessage&& message, DeadLetterReason reason,
                std::unique_ptr<wire::ReplyMetadata> reply_metadata = nullptr);

  // The message that starts next or, given a `position`, the one after that in the same FIFO. Null if there
  // is none in memory. With one message for each key, suspects are not among these, so that they hold up no
  // others.
  Entry* Front(uint64_t position = 0) { return FirstUnexpired(position, /*suspect=*/false); }
  Entry* FrontSuspect() { return one_per_key_ ? FirstUnexpired(0, /*suspect=*/true) : nullptr; }
  void Take(Entry& entry) { entries_.SetPhase(entry, Entry::Phase::kTaken); }
  // For each message, or first of a batch, that the owner starts. It moves the turn on.
  void CountStart(const Entry& entry) {
    if (fifos_.in_use()) fifos_.scheduler().CountStart(fifos_.Of(entry.position()));
  }
  // Holds a ready message back until ResumeKey().
  void WaitForDirectCall(Entry& entry) { entries_.SetPhase(entry, Entry::Phase::kBehindDirectCall); }
  void ResumeKey(const std::string& key);
  bool IsKeyTaken(const std::string& key) const;

  // These are for a ready message that waits for a limit; see queue_limits.cc. A move destroys the entry.
  bool HasUnreadMessagesBehind(const Entry& entry);
  Move MoveToOwnFifo(Entry& entry);

  // Each of these is for a taken message. All but the first two may destroy the entry.
  void GiveBack(Entry& entry) { MakeReady(entry); }
  // Keeps it in memory and offers it again after `delay`.
  void Defer(Entry& entry, Millis delay, std::string waiting_for);
  // As Defer(), but a stored message waits on disk, with its attempts and its last error.
  void Retry(Entry& entry, Millis delay);
  void DeadLetter(Entry& entry, DeadLetterReason reason);
  void End(Entry& entry, FinalState state, std::string reply = {});
  // Removes a message without ending it, so that it can be pushed onto another queue.
  records::QueuedMessage Withdraw(Entry& entry);
  // Ends a message whose stored bytes are lost to damage.
  void DropLost(Entry& entry);
  // Drops a stored message from memory, to be read again.
  void Unload(Entry& entry);

  // Records taken messages as a shipment. They stay taken, and the caller erases the record.
  std::vector<std::string> WriteShipment(const std::string& location, std::span<Entry* const> entries);

  // These are for a message that has just been read from the store.
  bool IsCurrent(records::FoundMessage& found);
  // Takes it into memory. Null if it is there already, or has moved since the read.
  Entry* LoadIfAbsent(records::FoundMessage& found);
  // Ends a message that waits or is a dead letter. One that a workflow's run or the move of a partition
  // depends on counts as taken.
  Removal Remove(records::FoundMessage& found, FinalState state) {
    const bool is_needed = BelongsToRun(found) || found.message.envelope().partition().control();
    return is_needed && IsCurrent(found) ? Removal::kTaken : RemoveForRun(found, state);
  }
  // The same for that run itself.
  Removal RemoveForRun(records::FoundMessage& found, FinalState state);
  // Queues a dead letter again, with fresh attempts and no expiry. False if it has gone since the read.
  bool Redrive(records::FoundMessage& found);
  // Gives a dead letter other content, in a record of its own. If its key changes, it no longer holds the old
  // one. False if it has gone since the read.
  bool ReplaceDeadLetter(records::FoundMessage& found, records::EncodedMessage content);

  // For workflows; see queue_suspension.cc.
  static bool BelongsToRun(const records::FoundMessage& found);
  // Stores a persistent message outside its key until `until`. It no longer expires.
  records::FoundMessage Suspend(records::QueuedMessage&& message, Suspension why, Millis until);
  // These two are for a suspended message that has just been read. The first is as LoadIfAbsent(), and the
  // second makes it due.
  Entry* TakeSuspended(records::FoundMessage& found);
  void Unsuspend(records::FoundMessage& found);
  // Adds to the counts of open and of held runs.
  void CountRuns(int open, int held);
  // The positions of starts and signals that have become ready in the FIFO of a limited method. Each has its
  // key's turn, and so would stop an open run until the limit lets it by. The owner takes them out.
  std::set<uint64_t>& behind_limit() { return behind_limit_; }

  // For partitioned applications; see queue_handover.cc. The gate is null for any other.
  PartitionGate* gate() const { return gate_; }
  void SetGate(PartitionGate* gate) { gate_ = gate; }
  // Ends a message that has just been read as forwarded to `node`, and returns it with its payload and its
  // attempts. Nothing if it has moved since the read, or is lost.
  std::optional<records::QueuedMessage> HandOver(records::FoundMessage& found, const std::string& node);
  // The same for one in memory that is not lost.
  records::QueuedMessage HandOver(Entry& entry, const std::string& node);
  // Adds a persistent message that has its key's turn, and waits `delay` for its next attempt. The queue must
  // have nothing else of that key.
  void AdoptRetrying(records::QueuedMessage&& message, Millis delay);
  // Adds a dead letter that another node has reported already. It may hold its key only if the queue has
  // nothing else of that key.
  void AdoptDeadLetter(records::QueuedMessage&& message, bool holds_key);

  void Step(QueueLoader::Demand demand, Wakeup& wakeup) { loader_.Step(demand, wakeup); }
  void PrepareCommit();
  void OnDamage() { loader_.OnDamage(); }

 private:
  friend class Debouncer;
  friend class FifoLoader;
  friend class KeyPlacement;
  friend class QueueLoader;

  // The counters have changed, or only what is in memory has.
  void MarkChanged();
  void MarkTouched();
  // The FIFO for its priority, tenant and method, whatever its key.
  Fifo& OwnFifo(const wire::Message& envelope);
  Fifo& DebounceFifo(wire::Message envelope);
  uint64_t NextPosition(Fifo& fifo);
  void Count(const records::QueuedMessage& message, QueueCounters::Category category, bool stored, int sign);
  void Delay(records::QueuedMessage&& message, Millis due, Fifo& fifo);
  void Enqueue(records::QueuedMessage&& message);
  void Append(records::QueuedMessage&& message);
  // Where to look for the front message, while there are several FIFOs.
  const Fifo* FrontFifo();
  Entry* FirstUnexpired(uint64_t position, bool suspect);
  // Takes the entry out of memory. It is still counted and recorded, and still has its place in its key.
  std::unique_ptr<Entry> Detach(Entry& entry);
  std::unique_ptr<Entry> DetachAndUncount(Entry& entry);
  void MoveTo(const std::string& location, Entry& detached);
  void Erase(Entry& detached);
  bool HasRoomToMove(const Entry& entry) const;
  void WriteDeadLetter(Entry& detached);

  void Expire(Entry& entry) { DeadLetter(entry, admin::MessageReport::EXPIRED); }
  void EndDeferral(Entry& entry);
  void EndDelay(Entry& entry);

  // Keys; see queue_keys.cc.
  void MakeReady(Entry& entry);
  void Join(Entry& entry);
  void PassTurn(const std::string& key);
  void LeaveKey(const Entry& detached);
  void BlockKey(const std::string& key);
  void OnKeyKnown(const std::string& key);
  bool CanPark(const Entry& entry) const;
  bool TryPark(Entry& entry);

  const Deps& deps_;
  QueueOwner& owner_;
  const QueueId id_;
  Rules rules_;
  PartitionGate* gate_ = nullptr;
  bool one_per_key_ = true;
  bool changed_ = false;
  std::set<uint64_t> behind_limit_;
  QueueCounters counters_;
  FifoTable fifos_;
  QueueStorage storage_;
  KeyOrder keys_{deps_.effects, id_.name, counters_, fifos_};
  EntryTable entries_{id_.name, owner_, deps_.memory, deps_.registry.transients(), fifos_};
  QueueLoader loader_{*this};
  FifoLoader fifo_loader_{*this};
  KeyPlacement placement_{*this};
  Debouncer debouncer_{*this};
};

}  // namespace waybill::core
