// The checks that benchmarks share.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace waybill::bench {

// A figure means nothing once a step has gone wrong, so each of these throws.
inline void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}
inline void Must(const absl::Status& status) { Require(status.ok(), status.ToString()); }
template <typename T>
T Must(absl::StatusOr<T> value) {
  Must(value.status());
  return *std::move(value);
}

// Waits for as long as `count` keeps rising, until it reaches `goal`.
void AwaitCount(const std::function<uint64_t()>& count, uint64_t goal);

}  // namespace waybill::bench
