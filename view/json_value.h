#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::view {

inline constexpr size_t kMaxJsonDepth = 64;
inline constexpr size_t kMaxJsonValues = 1'000'000;

// JSON that has been read, with its members in their order and its numbers to the last digit.
struct JsonValue {
  enum class Kind : uint8_t { kNull, kFlag, kNumber, kText, kList, kObject };

  // Skips a UTF-8 byte-order mark and comments. The error is INVALID_ARGUMENT, and names the cause and its
  // place: bad syntax or encoding, a name that an object has twice, or one of the limits above.
  static absl::StatusOr<JsonValue> Parse(std::string_view json);

  // Null if there is no such member.
  const JsonValue* Find(std::string_view member) const;
  // On one line.
  std::string ToString() const;

  Kind kind = Kind::kNull;
  // A text without its escapes, or how a flag or a number is written.
  std::string text{};
  // A list's items, or an object's members.
  std::vector<JsonValue> items{};
  // If it is a member.
  std::string name{};
};

// In quotes, as JsonObject writes a text.
std::string JsonString(std::string_view text);

}  // namespace waybill::view
