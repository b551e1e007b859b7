#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "broker/core/common/read_cursor.h"
#include "broker/core/effects.h"
#include "broker/core/queue/fifo_table.h"
#include "broker/core/queue/queue_counters.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// Lets the messages of one key run one at a time, in the order of their positions. It knows messages only by
// their positions.
//
// One message of a key, the holder, has the turn. Later ones wait in memory, or are parked on disk when the
// wait may be long. A key is blocked while its holder is retrying, is a dead letter, or has moved to another
// FIFO.
//
// A key is in memory only while one of its messages is. Otherwise it has a record on disk, if it is blocked
// or has parked messages. While the queue has any such record, each key is looked up before its first message
// runs.
class KeyOrder {
 public:
  // A read of a key's parked messages.
  struct ParkedRead {
    std::string key;
    uint64_t from;
  };

  KeyOrder(Effects& effects, const std::string& queue, QueueCounters& counters, const FifoTable& fifos);

  bool empty() const { return keys_.empty() && counters_.record().blocked_keys() == 0; }
  bool Contains(const std::string& key) const { return keys_.contains(key); }
  // Zero if the key is not in memory, or no message has its turn.
  uint64_t HolderOf(const std::string& key) const;
  bool IsBlocked(const std::string& key) const;
  // Whether the key has a record on disk, or is about to get one.
  bool HasRecord(const std::string& key) const;
  // Whether a waiting message would have to wait for messages that are on disk alone.
  bool WaitsForDisk(const std::string& key, uint64_t position) const;
  std::vector<uint64_t> Waiting(const std::string& key) const;

  // A message has come into memory. Returns whether it has the turn. If not, it waits.
  bool Join(const std::string& key, uint64_t position, bool stored);
  // Passes a free turn on. Returns the new holder, or zero.
  uint64_t Advance(const std::string& key);
  // The holder has gone to a record of its own, and keeps its turn.
  void Block(const std::string& key);
  // The holder has a new position, and keeps its turn. `segment` has it, unless it is transient.
  void MoveHolder(const std::string& key, uint64_t position, uint64_t segment);
  // Blocks the key for a message that another node has handed over, unless it has a holder.
  void AdoptHolder(const std::string& key, uint64_t position);
  // A message leaves its key for good.
  void Leave(const std::string& key, uint64_t position);
  // A message has left memory, and will be read again.
  void OnUnloaded(const std::string& key, uint64_t position, bool parked);
  void OnParked(const std::string& key, uint64_t position);
  void OnParkedRecordErased(const std::string& key);

  // Looking keys up.
  bool is_looking_up() const { return !to_look_up_.empty() || lookups_ > 0; }
  std::vector<std::string> BeginLookups();
  void EndLookups() { --lookups_; }
  // Takes a key's record, unless the key is in memory already and so is newer.
  void Restore(const std::string& key, records::StoreValue<storage::BlockedKey>& record);

  // Keys on disk whose turn is free. Want() has such a key's record read.
  ReadCursor& runnable() { return runnable_; }
  bool wants_runnable_keys() const;
  void Want(const std::string& key) { Open(key); }

  // Keys whose turn is free and whose next message is parked.
  std::vector<ParkedRead> BeginParkedReads(size_t max_keys);
  // `next` is the position of the first parked message that was not read, if there is one.
  void EndParkedRead(const std::string& key, std::optional<uint64_t> next);

  // Keys whose next message is in memory, and may have an earlier one in the unread part of the backlog.
  bool waits_for_backlog() const { return !waiting_for_backlog_.empty(); }
  // One of those that the backlog has now been read far enough for.
  std::optional<std::string> TakeKeyPastBacklog();

  // Writes the changed records, and drops the keys that have no message in memory.
  void PrepareCommit();

 private:
  static constexpr uint64_t kNone = UINT64_MAX;

  struct KeyState {
    uint64_t first_on_disk() const { return std::min(first_unread, reading_from); }
    bool needs_record() const { return blocked || parked > 0; }

    // False until its record has been read.
    bool known = false;
    uint64_t holder = 0;
    // As in storage::BlockedKey.
    uint64_t holder_segment = 0;
    bool holder_in_memory = false;
    bool blocked = false;
    // By position: whether the message is stored.
    absl::btree_map<uint64_t, bool> waiting{};
    // Parked records, also those that have been read back.
    uint64_t parked = 0;
    // No parked message that is on disk alone lies before these.
    uint64_t first_unread = kNone;
    uint64_t reading_from = kNone;
    bool read_queued = false;
    // What the store has.
    bool has_record = false;
    bool has_runnable_record = false;
    bool changed = false;
  };

  KeyState& Open(const std::string& key);
  const KeyState* Find(const std::string& key) const;
  void MarkChanged(const std::string& key, KeyState& state);
  void QueueRead(const std::string& key, KeyState& state);
  void Save(const std::string& key, KeyState& state);

  Effects& effects_;
  const std::string& queue_;
  QueueCounters& counters_;
  const FifoTable& fifos_;
  std::map<std::string, KeyState, std::less<>> keys_;
  // Those that the next commit writes or drops.
  std::set<std::string> touched_;
  std::vector<std::string> to_look_up_;
  int lookups_ = 0;
  ReadCursor runnable_;
  std::deque<std::string> to_read_;
  std::set<std::pair<uint64_t, std::string>> waiting_for_backlog_;
};

}  // namespace waybill::core
