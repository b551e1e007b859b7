#pragma once

#include <stdexcept>
#include <string>

#include "absl/time/time.h"
#include "tests/support/process.h"

namespace torture {

namespace support = waybill::test_support;

// Faults last for seconds, so whatever takes this long is lost or stuck.
inline constexpr absl::Duration kStuckAfter = absl::Minutes(3);

// A failed check throws, which ends the run.
inline void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

}  // namespace torture
