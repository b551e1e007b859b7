#pragma once

#include <cstdint>
#include <string>

namespace waybill::core {

enum class Severity : uint8_t { kInfo, kWarning, kError };

// A line for the operator's log.
struct Notice {
  Severity severity;
  std::string text;
};

}  // namespace waybill::core
