#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/fifo.h"

namespace waybill::core {

class Queue;

// Whether its position tells in which FIFO its key's messages wait. A run's own message may be in another.
bool IsInFifoOfKey(const records::QueuedMessage& message);

// Puts a message that has a key into the FIFO in which that key's earlier messages wait, so that no priority
// and no turn can change the key's order.
//
// It keeps the last position of each key in memory, by the key's hash. It starts on that only when a key
// meets a second FIFO, and stops when the queue is empty, so a queue with one FIFO pays nothing. To start, it
// reads the keys that are on disk. New stored messages with keys stay unplaced meanwhile, in their order.
class KeyPlacement {
 public:
  explicit KeyPlacement(Queue& queue) : queue_(queue) {}

  bool is_active() const { return active_; }
  bool is_reading_keys() const { return !unread_.empty(); }
  // Whether it holds messages that the queue has not counted yet.
  bool has_arrivals() const { return !arrivals_.empty(); }

  // For a message with a key that is due. It joins a FIFO now, or once its key's is known.
  void Add(records::QueuedMessage&& message);
  // For a message that was unplaced, or can be placed at once.
  void Place(records::QueuedMessage&& message);
  // For a message that has a position and has yet to end.
  void Note(const records::QueuedMessage& message, bool stored) {
    if (active_ && !message.key().empty()) Note(HashOf(message.key(), stored), message.position());
  }
  // For a message that leaves the queue after all earlier ones of its key.
  void OnLeftInOrder(const Entry& entry);

  void Step();
  void PrepareCommit();

 private:
  // A transient message may pass stored ones, so each kind has its own last position.
  static uint64_t HashOf(const std::string& key, bool stored);
  void Note(uint64_t hash, uint64_t position);
  Fifo* FifoOfKey(const std::string& key, bool stored);
  bool must_wait() const;
  void Activate();
  void ReadKeys();
  void PlaceArrivals();

  Queue& queue_;
  bool active_ = false;
  // An entry can outlast its message. That only keeps the key's next message in the same FIFO.
  absl::flat_hash_map<uint64_t, uint64_t> last_positions_;
  size_t sweep_at_size_ = 0;
  // The records whose keys are not known yet.
  std::deque<records::Range> unread_;
  bool reading_ = false;
  // Unplaced messages that have come since the last commit.
  std::vector<records::QueuedMessage> arrivals_;
};

}  // namespace waybill::core
