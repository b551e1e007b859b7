#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "broker/storage/store/store.h"
#include "google/protobuf/message_lite.h"

namespace waybill::records {

// DATA_LOSS, which names the record.
absl::Status Damaged(std::string_view key);

inline bool ParseValue(std::string_view bytes, google::protobuf::MessageLite& value) {
  return value.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

inline bool ParseValue(std::string_view bytes, std::string& value) {
  value = bytes;
  return true;
}

// A value that was read from the store. The core may have changed it while the read ran, so the core gets at
// it only by showing the writes that have gathered since. It cannot use a stale value by mistake.
template <typename Value>
class StoreValue {
 public:
  const std::string& key() const { return key_; }

  // The value as it is now. Null if there is none, or if it is damaged.
  Value* Current(const store::Batch& pending) {
    if (const auto written = pending.find(key_); written != pending.end()) {
      value_.reset();
      if (written->second) ParseValue(*written->second, value_.emplace());
    }
    return value_ ? &*value_ : nullptr;
  }

  bool IsDamaged(const store::Batch& pending) const { return damaged_ && !pending.contains(key_); }

 private:
  friend class Reader;

  std::string key_;
  std::optional<Value> value_;
  bool damaged_ = false;
};

// The keys from `begin` up to but not including `end`.
struct Range {
  // All keys that start with `prefix`, without limits.
  static Range Under(const std::string& prefix);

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

// Reads and parses records, on the store's thread, between two commits.
//
// Its functions do not fail. A damaged record is skipped and added to damage(). After any other error they
// find nothing, and status() tells the runtime to discard the results.
class Reader {
 public:
  // Returns the bytes that count against the range's limit.
  using Visitor = absl::FunctionRef<size_t(std::string_view key, std::string_view value)>;

  explicit Reader(const store::Reader& store) : store_(store) {}

  const absl::Status& status() const { return status_; }
  // A line for an operator about each damaged record.
  const std::vector<std::string>& damage() const { return damage_; }
  void ReportDamage(std::string_view key);

  template <typename Value>
  StoreValue<Value> Get(std::string key) {
    StoreValue<Value> fetched;
    fetched.key_ = std::move(key);
    if (const std::optional<std::string> bytes = GetBytes(fetched.key_, fetched.damaged_))
      Parse(*bytes, fetched);
    return fetched;
  }

  template <typename Value>
  Page<StoreValue<Value>> GetPage(const Range& range) {
    Page<StoreValue<Value>> page;
    page.next = Scan(range, [&](std::string_view key, std::string_view bytes) {
      StoreValue<Value>& fetched = page.items.emplace_back();
      fetched.key_ = key;
      Parse(bytes, fetched);
      return key.size() + bytes.size();
    });
    return page;
  }

  // The value as it was read, or null. Only code that has a Reader, on the store's thread, can ask.
  template <typename Value>
  const Value* Peek(const StoreValue<Value>& fetched) const {
    return fetched.value_ ? &*fetched.value_ : nullptr;
  }

  // For values that never change, and for following an index. Sets `damaged` if the value is lost.
  std::optional<std::string> GetBytes(std::string_view key, bool& damaged);
  // Returns the first key that the range's limits have left unread.
  std::optional<std::string> Scan(const Range& range, Visitor visit);

 private:
  template <typename Value>
  void Parse(std::string_view bytes, StoreValue<Value>& fetched) {
    if (ParseValue(bytes, fetched.value_.emplace())) return;
    fetched.value_.reset();
    fetched.damaged_ = true;
    ReportDamage(fetched.key_);
  }

  const store::Reader& store_;
  absl::Status status_;
  std::vector<std::string> damage_;
};

// The raw records of a range, for tools that work on a store which no broker has open.
absl::StatusOr<Page<std::pair<std::string, std::string>>> ReadValues(const store::Reader& store,
                                                                     const Range& range);

}  // namespace waybill::records
