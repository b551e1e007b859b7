#pragma once

#include <optional>
#include <string>
#include <utility>

#include "broker/core/now.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reading.h"

namespace waybill::core {

// How far a range of keys on disk has been read. It knows a key that nothing unread lies before, so no
// read walks over erased keys, and an empty range is not read at all.
class Cursor {
 public:
  // Everything under `prefix` is unread.
  explicit Cursor(std::string prefix) : prefix_(std::move(prefix)), next_(prefix_) {}

  bool can_read() const { return next_.has_value() && !reading_; }
  bool exhausted() const { return !next_.has_value() && !reading_; }

  // A key was written, and is to be read.
  void Note(const std::string& key) {
    if (!next_ || key < *next_) next_ = key;
  }
  // Nothing before this key is of interest.
  void SkipTo(std::optional<std::string> key) { next_ = std::move(key); }

  records::Range Begin() {
    reading_ = true;
    return {.begin = *std::exchange(next_, std::nullopt), .end = records::PrefixEnd(prefix_)};
  }
  void End(const std::optional<std::string>& next) {
    reading_ = false;
    if (next) Note(*next);
  }

  // These two are for keys that go on with a time after the prefix.
  Millis due() const {
    if (!can_read()) return kNever;
    return static_cast<Millis>(records::NumberAt(std::string_view(*next_).substr(prefix_.size())));
  }
  records::Range BeginDue(Millis now) {
    records::Range range = Begin();
    range.until = prefix_;
    records::AppendNumber(range.until, now + 1);
    return range;
  }

 private:
  std::string prefix_;
  std::optional<std::string> next_;
  bool reading_ = false;
};

}  // namespace waybill::core
