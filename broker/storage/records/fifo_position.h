// A message's position says which of its queue's FIFOs it is in. So the segments of one FIFO are adjacent in
// the store, and nothing that refers to a message needs to know of FIFOs.
//
// The default FIFO, number 0, has the positions below 2^63. Any other position is a set top bit, 18 bits for
// the FIFO's number, and 45 bits for a sequence number that starts at 1.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/storage/records/keys.h"

namespace waybill::records {

inline constexpr int kFifoSequenceBits = 45;
inline constexpr uint64_t kFifoBit = uint64_t{1} << 63;
inline constexpr uint32_t kMaxFifoNumber = (1 << 18) - 2;

constexpr uint32_t FifoOf(uint64_t position) {
  return position < kFifoBit ? 0 : static_cast<uint32_t>((position - kFifoBit) >> kFifoSequenceBits);
}

// The FIFO's positions are above this, and below FifoBase(number + 1).
constexpr uint64_t FifoBase(uint32_t number) {
  return number == 0 ? 0 : kFifoBit + (uint64_t{number} << kFifoSequenceBits);
}

constexpr uint64_t SequenceOf(uint64_t position) { return position - FifoBase(FifoOf(position)); }

inline std::string FifoKey(std::string_view queue, uint32_t number) {
  return Key(Kind::kFifo).Name(queue).Number(number);
}

// An unplaced message waits until the FIFO of its key is known. It is stored as a delayed message with this
// time.
inline constexpr int64_t kUnplacedTime = 1;

inline bool IsUnplaced(std::string_view location) {
  return !location.empty() && KindOf(location) == Kind::kDelayed && TimeOf(location) == kUnplacedTime;
}

}  // namespace waybill::records
