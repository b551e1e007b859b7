#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::view {

inline constexpr size_t kMaxJsonDepth = 64;
inline constexpr size_t kMaxJsonValues = 1'000'000;

// The one representation of JSON, for reading and for writing. It keeps the order of members, and keeps
// numbers as text so that no digit is lost.
struct JsonValue {
  // kRaw is a value that is already serialised, such as a large payload. Parse() never returns one.
  enum class Kind : uint8_t { kNull, kFlag, kNumber, kText, kList, kObject, kRaw };

  // Skips a UTF-8 byte-order mark and comments. The error is INVALID_ARGUMENT, and names the
  // cause: bad syntax or encoding, a name that an object has twice, or one of the limits above.
  static absl::StatusOr<JsonValue> Parse(std::string_view json);

  // Returns null if there is no such member.
  const JsonValue* Find(std::string_view member) const;
  // Serialises the value on one line, with every control character escaped.
  std::string ToString() const;

  Kind kind = Kind::kNull;
  // A string without its escapes, or the JSON text of a boolean, a number or a raw value.
  std::string text{};
  // A list's items, or an object's members.
  std::vector<JsonValue> items{};
  // The key, if this value is a member of an object.
  std::string name{};
};

// Quotes and escapes a string. A byte that is not UTF-8 becomes U+FFFD.
std::string JsonString(std::string_view text);

}  // namespace waybill::view
