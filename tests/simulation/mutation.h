// Only the copies of the core's source that mutations.sh makes include this.
#pragma once

#include <cstdlib>
#include <string_view>

namespace waybill::simulation {

inline bool IsMutationOn(std::string_view name) {
  static const char* const chosen = std::getenv("WAYBILL_MUTATION");
  return chosen != nullptr && name == chosen;
}

}  // namespace waybill::simulation
