#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace waybill::config {

// The most parts of a dotted key, and the most brackets and braces that may be open at once.
inline constexpr int kMaxTomlNesting = 16;

// Returns the offset at which TOML text passes that limit, if it does. toml++ recurses once for each part of
// a key and sets no limit on them, so this must run before it.
std::optional<size_t> FindExcessiveNesting(std::string_view text);

}  // namespace waybill::config
