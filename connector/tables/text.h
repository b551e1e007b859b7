// Bytes in text columns.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "view/text.h"

namespace waybill::connector {

// Whether every database keeps it unchanged in a text column.
inline bool IsText(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos && view::IsUtf8(bytes);
}

// The text itself, or else with its stray bytes written as \xff.
inline std::string AsText(std::string_view bytes) {
  return IsText(bytes) ? std::string(bytes) : view::Printable(bytes);
}

// It may be broken into lines, as databases do.
inline absl::StatusOr<std::string> FromBase64(const std::string& text) {
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) return absl::InvalidArgumentError("the text is not Base64");
  return bytes;
}

}  // namespace waybill::connector
