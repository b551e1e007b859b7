#pragma once

#include <cstdint>

#include "vote.pb.h"

namespace vote {

// Calls with one key commit one at a time, so Score spreads its node's tally over the keys "0" to "7".
inline constexpr int kTallyKeys = 8;

inline void Count(const Vote& vote, Tally& tally) {
  const uint64_t scrambled = vote.phone() * 0x9e3779b97f4a7c15;
  tally.set_total(tally.total() + 1);
  ++(*tally.mutable_by_singer())[vote.singer()];
  tally.set_checksum(tally.checksum() + (scrambled ^ (scrambled >> 32)));
}

inline void Merge(const Tally& part, Tally& whole) {
  whole.set_total(whole.total() + part.total());
  for (const auto& [singer, votes] : part.by_singer()) (*whole.mutable_by_singer())[singer] += votes;
  whole.set_checksum(whole.checksum() + part.checksum());
}

}  // namespace vote
