#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "broker/core/commons.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/key_lines.h"
#include "broker/core/queue/shelf.h"
#include "broker/storage/records/snapshot.h"

namespace waybill::core {

using Fate = admin::MessageReport::State;
using Reason = admin::MessageReport::Reason;

class Queue;

// Hears what becomes of queued messages. It must not call back into a queue.
class Endings {
 public:
  virtual ~Endings() = default;
  // `stored` has its fate, and is destroyed next. `reply` is a handler's.
  virtual void OnEnded(const Queue& queue, storage::Stored& stored, std::string reply) = 0;
  virtual void OnBuried(const Queue& queue, const storage::Stored& letter) = 0;
  virtual void OnRevived(const storage::Stored& letter) = 0;
};

// The messages that wait for one receiver: oldest first, one at a time for each key, each no sooner than
// it is due. The backlog is on disk, and only its head is in memory.
//
// Its owner takes the front message and later says what became of it. The queue stirs the owner whenever
// there may be a new front, and the owner passes its own Step() and Seal() on.
class Queue {
 public:
  // How much the owner wants messages, which decides how many are kept in memory.
  enum class Demand : uint8_t { kNone, kSteady, kStarving };

  struct Rules {
    bool dead_letter_holds_key = false;
    // Where dead letters are reported, if anywhere.
    std::string faults{};
  };

  Queue(Commons& commons, Task& owner, Endings& endings, std::string name, const records::SavedQueue& saved);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  const std::string& name() const { return name_; }
  Rules& rules() { return rules_; }
  const Rules& rules() const { return rules_; }
  // Counts of stored messages only.
  const storage::Queue& record() const { return record_; }
  // Counts with the transient ones.
  uint64_t messages() const { return record_.messages() + transient_.messages; }
  uint64_t bytes() const { return record_.bytes() + transient_.bytes; }
  uint64_t delayed() const { return record_.delayed() + transient_delays_.size(); }
  // Since the broker started.
  uint64_t pushed() const { return pushed_; }
  // Since when its oldest message has been due, as closely as records::Ages tells. Zero if none is.
  Millis oldest_at() const;

  void Push(wire::Message&& message);
  // Adds a message that is a dead letter from the start.
  void PushDead(wire::Message&& message, Reason reason, wire::Status error);
  void SetPaused(bool paused);
  // Whether a key's next message waits until the one before has ended. An owner that keeps the whole
  // queue's order by itself needs no such wait.
  void SetOnePerKey(bool one_per_key);
  // Erases the record of a queue that holds nothing.
  void Dissolve();

  // The oldest message that may start, after `position`. Null if there is none in memory.
  Entry* Front(uint64_t after = 0);
  // Whether messages that are due are about to come from disk.
  bool is_filling();
  uint64_t pages_read() const { return pages_read_; }
  void Take(Entry& entry);
  // Keeps a ready message back until Unstall() of its key.
  void Stall(Entry& entry);
  void Unstall(const std::string& key);
  bool IsTaken(const std::string& key) const;

  // Each of these is for a taken message, and the last four may destroy the entry.
  void GiveBack(Entry& entry);
  // Keeps it in memory, and offers it again after `delay`.
  void Rest(Entry& entry, Millis delay);
  void Retry(Entry& entry, Millis delay);
  void Bury(Entry& entry, Reason reason);
  void End(Entry& entry, Fate fate, std::string reply = {});

  // A message that has left for another node. It stays counted, and its record is the owner's to write.
  struct Cargo {
    storage::Stored stored;
    bool on_disk = false;
  };
  Cargo Ship(Entry& entry);
  void EndShipped(Cargo& cargo);
  void BuryShipped(Cargo& cargo, wire::Status error);
  // Takes a message out without an ending, for it to be queued elsewhere.
  wire::Message Withdraw(Entry& entry);

  // Moves due messages, expires old ones, and reads ahead as far as `demand` warrants.
  void Step(Demand demand, Wake& wake);
  void Seal();

  // The rest is for messages that an operator picks; see queue_eviction.cc.

  using Pick = absl::FunctionRef<bool(const storage::Stored&)>;
  struct Evicted {
    uint64_t count = 0;
    // Picked messages that the owner holds, and that have moved since the record was read.
    uint64_t taken = 0;
    uint64_t moved = 0;

    void operator+=(const Evicted& other) {
      count += other.count;
      taken += other.taken;
      moved += other.moved;
    }
  };
  // Ends the picked messages of a record that has just been read, which may be a dead letter.
  Evicted Evict(records::Record& record, Pick pick, Fate fate);
  // The same for one message in memory.
  Evicted Evict(uint64_t position, Fate fate);
  // Queues a dead letter again, with fresh attempts and no expiry. False if it has gone since the read.
  bool Revive(records::Record& record);

  // Whether a message has left the record in which it has just been read.
  bool HasMoved(const std::string& location, uint64_t position) const;
  const Entry* Find(uint64_t position) const;
  // The next transient message after `position`, or null.
  const Entry* NextTransient(uint64_t position) const;
  // Whether a message that is on disk alone has an earlier one of its key before it.
  bool IsBehindKey(const storage::Stored& stored) const;

 private:
  using Timers = absl::btree_set<std::pair<Millis, uint64_t>>;

  struct Tally {
    uint64_t messages = 0;
    uint64_t bytes = 0;
  };

  bool IsKeyed(const storage::Stored& stored) const;
  uint64_t NextPosition();
  void Changed();
  // A delayed message is counted at once, but has an age only when it is due.
  void Count(const storage::Stored& stored, bool on_disk, int sign, bool is_due = true);
  void CountAge(const storage::Stored& stored, bool on_disk, int sign);
  void Uncount(const Entry& entry);
  void SealAges();

  // Into memory and out of it.
  void Append(storage::Stored&& stored);
  Entry& Remember(storage::Stored&& stored, std::shared_ptr<Home> home);
  storage::Stored Forget(Entry& entry);
  void Unlist(Entry& entry);
  Entry& At(uint64_t position) { return *entries_.find(position)->second; }

  // Keys.
  void Join(Entry& entry);
  void MakeReady(Entry& entry);
  void MakeWait(Entry& entry);
  void Park(Entry& entry);
  void Block(const std::string& key);
  void PassTurn(const std::string& key);

  // For a message that is no longer in memory, on the shelf or counted.
  void Conclude(storage::Stored& stored, Fate fate, std::string reply);
  void Inter(storage::Stored& stored, Reason reason);
  void Expire(Entry& entry);
  // Takes the picked messages out of a record that is on disk alone.
  std::vector<storage::Stored> Extract(records::Record& record, Pick pick);

  // Reading and timers; see queue_paging.cc.
  bool HasRoom() const;
  bool WantsMore() const;
  template <typename Then>
  void ReadPage(records::Range range, Then then);
  void FireMemoryTimers(Wake& wake);
  void ReadBacklog();
  void ReadRetrying();
  void ReadParked(const std::string& key);
  void ReadDelayed();
  void ReadExpiring();

  Commons& commons_;
  Task& owner_;
  Endings& endings_;
  const std::string name_;
  Rules rules_;
  bool one_per_key_ = true;
  storage::Queue record_;
  bool changed_ = false;
  records::Ages stored_ages_;
  records::Ages transient_ages_;
  bool has_ages_record_;
  Shelf shelf_;
  KeyLines keys_;
  Demand demand_ = Demand::kNone;

  absl::btree_map<uint64_t, std::unique_ptr<Entry>> entries_;
  absl::btree_set<uint64_t> ready_;
  // The weight of the stored messages in memory, and of the part of them that waits behind keys.
  uint64_t cached_bytes_ = 0;
  uint64_t waiting_bytes_ = 0;
  Tally transient_;
  Timers expiries_;
  Timers rests_;
  Timers transient_delays_;
  int parked_reads_ = 0;
  uint64_t pages_read_ = 0;
  uint64_t pushed_ = 0;
};

}  // namespace waybill::core
