#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/store/store.h"
#include "waybill/storage.pb.h"

// Reads of the store. They run on the store's thread, and touch nothing else.
namespace waybill::records {

// DATA_LOSS, which names the record.
absl::Status Damaged(std::string_view key);
// Damaged() unless `value` parses.
absl::Status Decode(std::string_view key, std::string_view value, google::protobuf::MessageLite& into);

template <typename Value>
absl::StatusOr<std::optional<Value>> Get(const store::Reader& reader, std::string_view key) {
  const absl::StatusOr<std::optional<std::string>> found = reader.Get(key);
  if (!found.ok()) return found.status();
  std::optional<Value> value;
  if (!found->has_value()) return value;
  if (absl::Status decoded = Decode(key, **found, value.emplace()); !decoded.ok()) return decoded;
  return value;
}

// A run as it was read.
struct Record {
  std::string location;
  // The messages that are still there, and the positions of those that have left.
  std::vector<storage::Stored> messages;
  std::vector<uint64_t> settled;
  std::vector<std::string> index_keys;
};

absl::StatusOr<Record> DecodeRecord(const store::Reader& reader, std::string_view location,
                                    std::string_view value);
absl::StatusOr<std::optional<Record>> GetRecord(const store::Reader& reader, std::string_view location);

// A stretch of keys to read.
struct Range {
  std::string begin{};
  std::string end{};
  // Reading stops before this key, if it is set, and after so many keys or bytes.
  std::string until{};
  size_t max_keys = 1024;
  size_t max_bytes = size_t{1} << 20;
};

template <typename Item>
struct Page {
  std::vector<Item> items;
  // The first key in the range that was not read.
  std::optional<std::string> next;
};

absl::StatusOr<Page<std::pair<std::string, std::string>>> ReadValues(const store::Reader& reader,
                                                                     const Range& range);
// For a range of locations.
absl::StatusOr<Page<Record>> ReadRecords(const store::Reader& reader, const Range& range);
// For a range of expiry timers: the runs that they point to, each once.
absl::StatusOr<Page<Record>> ReadExpiring(const store::Reader& reader, const Range& range);

// Every run that holds the message, the history's last and among those the newest first. A message that
// went to several applications is in several.
absl::StatusOr<std::vector<Record>> Locate(const store::Reader& reader, const wire::Id& id);

// The same for many messages. Ids that are close share runs, which it decodes once.
class Locator {
 public:
  explicit Locator(const store::Reader& reader) : reader_(reader) {}

  absl::StatusOr<std::vector<std::shared_ptr<const Record>>> Locate(const wire::Id& id);

 private:
  // Null if it is gone.
  absl::StatusOr<std::shared_ptr<const Record>> Read(const std::string& location);

  const store::Reader& reader_;
  std::deque<std::shared_ptr<const Record>> recent_;
};

}  // namespace waybill::records
