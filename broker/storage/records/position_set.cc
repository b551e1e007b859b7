#include "broker/storage/records/position_set.h"

#include <algorithm>

namespace waybill::records {

PositionSet::PositionSet(const Encoded& ranges) {
  for (int i = 0; i + 1 < ranges.size(); i += 2) ranges_.push_back({ranges[i], ranges[i + 1]});
}

bool PositionSet::Contains(uint64_t position) const {
  const auto range = std::ranges::lower_bound(ranges_, position, {}, &Interval::last);
  return range != ranges_.end() && range->first <= position;
}

void PositionSet::Add(uint64_t position) {
  const auto after = std::ranges::lower_bound(ranges_, position, {}, &Interval::last);
  if (after != ranges_.end() && after->first <= position) return;
  const bool joins_before = after != ranges_.begin() && (after - 1)->last + 1 == position;
  const bool joins_after = after != ranges_.end() && after->first == position + 1;
  if (joins_before) {
    (after - 1)->last = joins_after ? after->last : position;
    if (joins_after) ranges_.erase(after);
  } else if (joins_after) {
    after->first = position;
  } else {
    ranges_.insert(after, {position, position});
  }
}

void PositionSet::EncodeTo(Encoded& ranges) const {
  for (const Interval& range : ranges_) {
    ranges.Add(range.first);
    ranges.Add(range.last);
  }
}

}  // namespace waybill::records
