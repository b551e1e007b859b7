#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/btree_map.h"
#include "broker/core/now.h"

namespace waybill::core {

// How far the segments of a FIFO have been read. It is like a ReadCursor, but holds the first positions of
// segments and no keys, since a queue can have very many FIFOs.
class BacklogCursor {
 public:
  static constexpr uint64_t kEnd = UINT64_MAX;

  bool is_reading() const { return reading_from_ != kEnd; }
  bool can_read() const { return next_ != kEnd && !is_reading(); }
  bool exhausted() const { return lowest() == kEnd; }
  // The lowest segment that may be unread.
  uint64_t lowest() const { return std::min(next_, reading_from_); }
  // During a read: whether `segment`, or a lower one, has been marked since the read began.
  bool IsMarkedUpTo(uint64_t segment) const { return next_ <= segment; }

  void MarkUnread(uint64_t segment) { next_ = std::min(next_, segment); }
  uint64_t BeginRead() { return reading_from_ = std::exchange(next_, kEnd); }
  void EndRead(uint64_t next) {
    reading_from_ = kEnd;
    MarkUnread(next);
  }

 private:
  uint64_t next_ = kEnd;
  uint64_t reading_from_ = kEnd;
};

struct Fifo;

// The FIFOs that have one priority and method, and so differ only in their tenants. They take turns, and
// share a part of the queue's memory.
struct FifoGroup {
  // By Fifo::turn.
  using List = absl::btree_map<uint64_t, Fifo*>;

  // From 0 for low to 3 for urgent.
  int level = 0;
  // Empty for all methods that have no limits of their own.
  std::string method{};
  size_t fifos = 0;

  // These hold only FIFOs that are awake: those with a ready message, those that should be read further, and
  // those that cannot be, because messages that are not ready fill their memory.
  List ready{};
  List unread{};
  List blocked{};
  // The sum for the FIFOs that are awake and have a backlog.
  uint64_t weight = 0;
  uint64_t cached_bytes = 0;
  // The part of `cached_bytes` that sleeping FIFOs hold.
  uint64_t asleep_bytes = 0;

  // Its method is at a limit.
  bool held = false;
  bool reading = false;
  // The last read has brought no ready message, so lower priorities do not wait for the next.
  bool read_found_nothing = false;
  // Some of its FIFOs may hold memory that others need.
  bool may_trim = false;
};

// The messages of a queue that have one priority and tenant, oldest first.
struct Fifo {
  // Every message of its backlog below this position is in memory.
  uint64_t frontier() const { return backlog.exhausted() ? UINT64_MAX : loaded_below; }
  void AdvanceFrontier(uint64_t position) { loaded_below = std::max(loaded_below, position); }
  bool is_asleep() const { return asleep_until != kAwake; }

  static constexpr Millis kAwake = -1;

  uint32_t number = 0;
  // How many messages it starts in one turn.
  uint32_t weight = 1;
  FifoGroup* group = nullptr;
  std::string tenant{};

  // Lower positions belonged to an earlier FIFO with this number.
  uint64_t first_position = 0;
  uint64_t last_position = 0;
  // These are not kept for the default FIFO.
  uint64_t stored = 0;
  uint64_t transient = 0;
  uint64_t dead = 0;

  BacklogCursor backlog{};
  uint64_t loaded_below = 0;

  // Its messages in memory; those that are ready; and the weight of those that wait in the backlog.
  uint32_t entries = 0;
  uint32_t ready = 0;
  uint64_t cached_bytes = 0;

  // The FIFO with the lowest goes next. No two have the same.
  uint64_t turn = 0;
  uint32_t started_in_turn = 0;
  // What it adds to its group's weight and asleep_bytes now.
  uint32_t counted_weight = 0;
  uint64_t asleep_bytes = 0;
  Millis asleep_until = kAwake;
  // The lists of its group that it is in.
  bool in_ready = false;
  bool in_unread = false;
  bool in_blocked = false;

  bool has_record = false;
  bool record_changed = false;
  // Whether it is listed for the next PrepareCommit().
  bool touched = false;
};

}  // namespace waybill::core
