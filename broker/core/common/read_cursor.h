#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/now.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

// How far a range of keys on disk has been read. It keeps a lower bound for the unread keys, so that no read
// walks over erased keys, and an empty range is not read at all.
class ReadCursor {
 public:
  // Everything under `prefix` is unread.
  explicit ReadCursor(std::string prefix) : prefix_(std::move(prefix)), next_(prefix_) {}

  bool is_reading() const { return reading_from_.has_value(); }
  bool can_read() const { return next_.has_value() && !is_reading(); }
  bool exhausted() const { return !next_.has_value() && !is_reading(); }
  // The lowest key that may be unread. Not for an exhausted cursor.
  const std::string& lowest() const {
    return !next_ || (reading_from_ && *reading_from_ < *next_) ? *reading_from_ : *next_;
  }
  // During a read: whether `key`, or a lower one, has been marked since the read began.
  bool IsMarkedUpTo(const std::string& key) const { return next_ && *next_ <= key; }

  // The key has been written, or must be read again.
  void MarkUnread(const std::string& key) {
    if (!next_ || key < *next_) next_ = key;
  }
  // Nothing before this key is of interest.
  void SkipTo(std::optional<std::string> key) { next_ = std::move(key); }

  records::Range BeginRead() {
    reading_from_ = std::exchange(next_, std::nullopt);
    return {.begin = *reading_from_, .end = records::PrefixEnd(prefix_)};
  }
  void EndRead(const std::optional<std::string>& next) {
    reading_from_.reset();
    if (next) MarkUnread(*next);
  }

  // These two are for keys that have a time after the prefix. Before the first read, due() is zero.
  Millis due() const {
    if (!can_read()) return kNever;
    return static_cast<Millis>(records::NumberAt(std::string_view(*next_).substr(prefix_.size())));
  }
  records::Range BeginReadDue(Millis now) {
    records::Range range = BeginRead();
    range.until = prefix_ + records::EncodeNumber(now + 1);
    return range;
  }

 private:
  std::string prefix_;
  std::optional<std::string> next_;
  std::optional<std::string> reading_from_;
};

}  // namespace waybill::core
