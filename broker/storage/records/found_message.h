#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::records {

// Where a queued message is recorded.
enum class Place : uint8_t {
  // A transient message, which is in no record.
  kMemory,
  // In a segment, in its turn among the others.
  kBacklog,
  // In a record of its own: it is parked, retrying, delayed or dead.
  kOwnRecord,
  // In the record of a shipment to another node.
  kShipment,
  kHistory,
};

// What a segment holds, beside its messages.
struct SegmentContents {
  struct Item {
    uint64_t position;
    size_t bytes;
  };

  std::string location;
  // In order, with those that have ended.
  std::vector<Item> items;
  std::vector<std::string> index_keys;
};

// A segment as it was read.
struct FoundSegment {
  std::shared_ptr<const SegmentContents> contents;
  StoreValue<storage::SegmentState> state;
};

// A message as it was read. It may have moved or ended since, so it serves only to report on. To act on it,
// a queue must first load it, which checks that it is still there.
struct FoundMessage {
  std::string_view queue() const { return QueueOf(location); }
  Kind kind() const { return KindOf(location); }

  QueuedMessage message;
  Place place = Place::kBacklog;
  // The key of the record that lists it. For a shipment that was not read, that of its segment.
  std::string location{};
  // The segment that holds the message's bytes, or else the index of the record that does.
  std::shared_ptr<FoundSegment> segment{};
  std::vector<std::string> index_keys{};
  // The record of its key. A read of the backlog leaves it out.
  std::optional<StoreValue<storage::BlockedKey>> key_record{};
};

// Whether a message comes before the others of its key, though those may be in another FIFO.
inline bool IsAheadOfItsKey(const storage::StoredMessage& state) {
  return state.redriven() || state.first_of_key();
}

}  // namespace waybill::records
