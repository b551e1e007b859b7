#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/cord.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/list_writer.h"
#include "broker/storage/records/position_set.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/store/store.h"
#include "waybill/storage.pb.h"

namespace waybill::records {

// The payloads with records of their own that are in memory. With it, all copies of an event that are read
// back share one payload. For the store's thread.
class PayloadCache {
 public:
  std::shared_ptr<const std::string> Find(uint64_t id) const;
  void Add(uint64_t id, const std::shared_ptr<const std::string>& payload);

 private:
  std::map<uint64_t, std::weak_ptr<const std::string>> payloads_;
  size_t next_sweep_at_size_ = 0;
};

// A segment without the messages that have ended.
struct CompactedSegment {
  std::string encoded;
  std::vector<std::string> unused_index_keys;
};

// The messages of a record that an expiry timer points to.
struct ExpiryTimer {
  std::string key;
  std::vector<FoundMessage> messages;
};

// The messages that one record of an index has led to.
struct SearchHit {
  std::string key;
  std::vector<FoundMessage> messages;
};

// A Reader that also reads messages. It follows references to segments and to separate payloads, and keeps
// the segments that it has parsed last. So it must not be used across a commit.
class MessageReader : public Reader {
 public:
  MessageReader(const store::Reader& store, PayloadCache& payloads) : Reader(store), payloads_(payloads) {}

  // For a range of locations. A segment lists only the messages that are still in the backlog.
  Page<FoundMessage> ReadMessages(const Range& range);
  // For a message in a record of its own. Without its separate payload, it can be moved, but not delivered.
  std::optional<FoundMessage> ReadAt(const std::string& location, bool with_separate_payload = true);
  // For a range of expiry timers: the messages with that expiry time, wherever they now wait.
  Page<ExpiryTimer> ReadExpiring(const Range& range);
  // Every copy of the message, the history's last and among those the newest first.
  std::vector<FoundMessage> Locate(const wire::Id& id, bool with_payloads = true);
  // For a range of search indexes: the messages that have the term, wherever they now wait, without payloads.
  Page<SearchHit> Search(const Range& range, const SearchTerm& term);
  // The same for a range of the locators of this id.
  Page<SearchHit> Search(const Range& range, const wire::Id& id);
  // For a message that was read from the backlog.
  void AddKeyRecord(FoundMessage& found);
  // The sending application of any message that has this node and stream in its id.
  std::optional<std::string> SourceOfStream(const std::string& node, uint64_t stream);
  // Whether damage has taken the message that holds a blocked key.
  bool IsHolderLost(std::string_view queue, const storage::BlockedKey& key);
  // Nothing if the segment is gone.
  std::optional<CompactedSegment> Compact(const std::string& location);

 private:
  struct ParsedList {
    std::string location;
    storage::MessageList list;
    size_t stored_bytes = 0;
    size_t bytes = 0;
    // Null unless it is a segment.
    std::shared_ptr<FoundSegment> segment;
    PositionSet ended;
    PositionSet moved;
  };
  using Filter = absl::FunctionRef<bool(const wire::Message&)>;

  // These give null for a record that is missing or damaged.
  std::shared_ptr<ParsedList> Parse(std::string_view location, std::string_view bytes);
  std::shared_ptr<const ParsedList> GetList(const std::string& location);
  bool DescribeSegment(ParsedList& parsed, const ListIndex& index);

  // Each of these appends what it finds to `found`.
  void AddListed(ParsedList& parsed, std::vector<FoundMessage>& found);
  void AddMatching(const std::string& location, Filter wanted, std::vector<FoundMessage>& found);
  void AddMoved(const ParsedList& segment, const storage::StoredMessage& stored,
                std::vector<FoundMessage>& found);
  void AddReferenced(const std::string& location, const storage::StoredMessage& reference,
                     std::vector<FoundMessage>& found);
  FoundMessage& AddFound(storage::StoredMessage stored, Place place, const std::string& location,
                         std::vector<FoundMessage>& found);

  // Returns the bytes that it counts against a page.
  size_t AddHit(std::string_view key, std::string_view location, Filter wanted, Page<SearchHit>& page);
  std::string OwnRecordOf(std::string_view queue, const storage::StoredMessage& stored, std::string& bytes);
  std::optional<absl::Cord> GetPayload(uint64_t id);

  PayloadCache& payloads_;
  bool with_payloads_ = true;
  bool with_separate_payloads_ = true;
  std::deque<std::shared_ptr<const ParsedList>> recent_;
  size_t recent_bytes_ = 0;
  // Grows with all that is parsed, and so bounds the work of one page.
  size_t parsed_bytes_ = 0;
};

}  // namespace waybill::records
