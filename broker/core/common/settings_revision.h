#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"

namespace waybill::core {

// A text that changes with the settings of an application, node or route. It is never empty.
template <typename Settings>
std::string RevisionOf(const Settings& settings) {
  return absl::StrCat(absl::Hex(Digest({settings.SerializeAsString()}), absl::kZeroPad16));
}

}  // namespace waybill::core
