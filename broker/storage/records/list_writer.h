#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/cord.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/message_list.h"
#include "broker/storage/records/search_index.h"
#include "broker/storage/store/store.h"
#include "rpc/wire/framing.h"
#include "waybill/storage.pb.h"

namespace waybill::records {

// One locator covers this many ids, which bounds the search for a message.
inline constexpr uint64_t kIdsPerLocator = 1024;

inline std::string LocatorPrefix(const wire::Id& id) {
  return Key(Kind::kLocator).Number(id.stream()).Number(id.number() / kIdsPerLocator);
}

// The index entries of one message list: a locator for each range of ids, a timer for each expiry time, its
// search index, and the key of a message that is being debounced. They follow from the messages alone, so a
// list that is read back tells which keys to erase with it.
class ListIndex {
 public:
  void Add(const wire::Message& envelope);
  // Calls emit(key, value) for each entry of the list at `location`.
  void ForEach(const std::string& location, absl::FunctionRef<void(std::string, std::string)> emit) const;
  std::vector<std::string> Keys(const std::string& location) const;

 private:
  // By stream and range: the lowest and the highest number.
  std::map<std::pair<uint64_t, uint64_t>, std::pair<uint64_t, uint64_t>> locators_;
  std::set<int64_t> expiries_;
  SearchIndex search_;
  // Empty unless a message is debounced.
  std::string debounced_key_;
};

// Encodes a storage.MessageList as its messages come. One that is like the one before takes only its payload.
class ListWriter {
 public:
  // Adds a message, with its payload unless that has a record of its own. Returns the bytes added.
  size_t Add(const QueuedMessage& message);
  // Adds a message without its payload and headers, for the history.
  void AddSummary(const QueuedMessage& message);
  // Adds only a message's state. The message itself stays in the segment that starts at `segment`.
  void AddReference(const storage::StoredMessage& state, uint64_t segment, const std::string& key = "");

  bool empty() const { return count_ == 0; }
  size_t count() const { return count_; }
  size_t bytes() const { return encoded_.size(); }
  // Whether a segment should take no more. The limit bounds what it costs to read one message back.
  bool full() const {
    return count_ >= kMaxListedMessages || bytes() + separate_bytes_ >= kMaxBytes ||
           repeated_bytes_ >= kMaxRepeatedBytes;
  }

  // Puts the list and its index into the batch, and starts afresh. Returns the index's keys.
  std::vector<std::string> Write(const std::string& location, store::Batch& batch);

 private:
  static constexpr size_t kMaxBytes = size_t{64} << 10;
  static constexpr size_t kMaxRepeatedBytes = size_t{256} << 10;

  void AddParts(const storage::StoredMessage& state, std::string_view envelope, const absl::Cord& payload);
  // Whether the message can be written as a repeat of the last. Either way, it then is the last.
  bool IsRepeat(const storage::StoredMessage& state, const EncodedMessage& content);
  void AddRepeats(uint32_t count, const absl::Cord& payload);

  wire::EncodedFields encoded_;
  std::optional<EncodedMessage> last_;
  uint64_t last_position_ = 0;
  // The encoded states, without their positions, of the last message and of the one being added.
  std::string last_state_;
  std::string state_;
  // Repeats without a payload, which have yet to be written as one entry.
  uint32_t pending_repeats_ = 0;
  size_t count_ = 0;
  // Of the payloads that have records of their own.
  size_t separate_bytes_ = 0;
  // Of the envelopes that repeats stand for, which take memory again when the list is read.
  size_t repeated_bytes_ = 0;
  ListIndex index_;
};

// Erases a message list and its index.
void EraseList(const std::string& location, const std::vector<std::string>& index_keys, store::Batch& batch);

}  // namespace waybill::records
