#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"

namespace waybill::core {

// A text that changes with the settings of an application, node, route or schedule. It is never empty.
inline std::string RevisionOfBytes(const std::string& encoded) {
  return absl::StrCat(absl::Hex(Digest({encoded}), absl::kZeroPad16));
}

template <typename Settings>
std::string RevisionOf(const Settings& settings) {
  return RevisionOfBytes(settings.SerializeAsString());
}

}  // namespace waybill::core
