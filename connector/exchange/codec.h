#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace waybill::connector::exchange {

// How a queue's bytes are written in the Message column: as Base64, or as the text that they are in a Windows
// code page. Nothing is ever replaced: what does not convert is INVALID_ARGUMENT.
struct Codec {
  static constexpr int kUtf8 = 65001;

  bool base64 = false;
  int code_page = kUtf8;

  // Fails if the system does not know the code page.
  absl::Status Check() const;
  absl::StatusOr<std::string> ToBytes(const std::string& text) const;
  absl::StatusOr<std::string> ToText(const std::string& bytes) const;

  friend bool operator==(const Codec&, const Codec&) = default;
};

}  // namespace waybill::connector::exchange
