#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/core/now.h"
#include "broker/storage/records/found_message.h"

namespace waybill::core {

class Queue;

// Lets a debounced message replace the one of its sender, key and method that was not yet due when it came.
//
// A debounced message is first stored like any delayed one, with an index entry under its key. The key's
// messages are then read and compared. That happens again when one is due, so a crash in between changes
// nothing, and no key needs to stay in memory.
class Debouncer {
 public:
  explicit Debouncer(Queue& queue) : queue_(queue) {}

  bool is_idle() const { return unchecked_.empty() && !reading_; }

  // A debounced message has been stored at `location`, or the one there is due. The debouncer queues it once
  // it is due, unless it is replaced.
  void Check(const std::string& key, const std::string& location) { unchecked_[key].insert(location); }
  void Step();

 private:
  // The debounced messages of one key, by position.
  using Messages = std::map<uint64_t, records::FoundMessage>;

  void Compare(const std::string& key, Messages& messages);
  void Replace(records::FoundMessage& found, const wire::Id& successor);
  // For a message that stays. It must be due by `deadline`.
  void Keep(records::FoundMessage& found, Millis deadline);

  Queue& queue_;
  // By key: locations at which it is known to have messages.
  std::map<std::string, std::set<std::string>> unchecked_;
  bool reading_ = false;
  // For some busy keys, the position below which they have no debounced message. It keeps reads from walking
  // over erased index entries.
  std::map<std::string, uint64_t> first_positions_;
};

}  // namespace waybill::core
