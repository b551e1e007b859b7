#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/btree_set.h"
#include "broker/core/commons.h"
#include "broker/core/cursor.h"

namespace waybill::core {

// Whose turn it is, for each key of a queue that has messages under way. It deals in positions only.
//
// One message of a key holds the turn. Later ones wait in memory, or are parked on disk when the wait
// may be long. Those in memory that came from runs are always older than the parked ones.
class KeyLines {
 public:
  struct Line {
    // Zero if nobody holds the turn.
    uint64_t holder = 0;
    // The holder is retrying or a dead letter, so its turn outlasts a restart.
    bool blocked = false;
    absl::btree_set<uint64_t> waiting;
    // Parked records, also those that have been read back, and how far they have been.
    uint64_t parked = 0;
    std::unique_ptr<Cursor> unread;
    bool saved = false;
  };

  enum class Place : uint8_t { kHolder, kWaiting, kParked };

  KeyLines(Commons& commons, const std::string& queue,
           const std::map<std::string, storage::BlockedKey>& saved);

  size_t size() const { return lines_.size(); }
  Line* Find(const std::string& key);
  const Line* Find(const std::string& key) const;

  // Where a message goes that has just come into memory. `crowded` says that many wait there already.
  Place Join(const std::string& key, uint64_t position, bool can_park, bool crowded);
  // The holder has gone to disk and keeps its turn.
  void Block(const std::string& key);
  // A parked record was written or erased.
  void OnParked(const std::string& key, const std::string& location);
  void OnUnparked(const std::string& key);

  // A message leaves its key for good, wherever it was.
  void Leave(const std::string& key, uint64_t position);
  // Passes a free turn on. Returns the new holder, or zero if none is in memory.
  uint64_t Advance(const std::string& key);

  // Keys whose turn is free and whose next message is on disk. One that is taken is not offered again
  // before Advance().
  bool has_starved() const { return !starved_.empty(); }
  std::string TakeStarved() { return std::move(starved_.extract(starved_.begin()).value()); }

  void Seal();

 private:
  Commons& commons_;
  const std::string& queue_;
  std::map<std::string, Line, std::less<>> lines_;
  std::set<std::string> starved_;
  std::set<std::string> changed_;
};

}  // namespace waybill::core
