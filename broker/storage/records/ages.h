#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::records {

// Since when a queue's messages have waited, in a bounded space, so that the oldest is known without a read
// wherever it lies.
//
// It counts messages in spans of time, and joins the two closest spans when there are too many. So oldest()
// is never later than the truth, and is earlier by at most 1/32 of the time that the backlog covered. It is
// exact until a message leaves.
class Ages {
 public:
  // Nothing if the bytes are damaged.
  static std::optional<Ages> Decode(std::string_view bytes);
  std::string Encode() const;

  void Add(int64_t time);
  // Takes a time that was added.
  void Remove(int64_t time);

  bool empty() const { return spans_.empty(); }
  // INT64_MAX if it is empty.
  int64_t oldest() const { return empty() ? INT64_MAX : spans_.front().first; }

 private:
  struct Span {
    int64_t first = 0;
    int64_t last = 0;
    uint64_t count = 0;
  };

  // The first span that does not end before `time`.
  std::vector<Span>::iterator Reaching(int64_t time);
  void JoinClosest();

  // In order, and none overlaps another.
  std::vector<Span> spans_;
};

}  // namespace waybill::records
