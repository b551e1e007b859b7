#pragma once

#include <cstdint>
#include <vector>

#include "google/protobuf/repeated_field.h"

namespace waybill::records {

// A set of positions in a queue, kept as ranges.
class PositionSet {
 public:
  using Encoded = google::protobuf::RepeatedField<uint64_t>;

  PositionSet() = default;
  explicit PositionSet(const Encoded& ranges);

  bool empty() const { return ranges_.empty(); }
  bool Contains(uint64_t position) const;
  void Add(uint64_t position);
  // Pairs of first and last position.
  void EncodeTo(Encoded& ranges) const;

 private:
  struct Interval {
    uint64_t first;
    uint64_t last;
  };

  // In order, and no two touch.
  std::vector<Interval> ranges_;
};

}  // namespace waybill::records
