#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace waybill {

// Where a message goes: "Mail" on the caller's own node, or "Mail@hub".
//
// A name has 1 to 64 letters, digits, '_', '-' and '.', and starts with a letter, digit or '_'. Letter
// case matters. Any text converts to an Address; a send to a malformed one fails with Check()'s error.
class Address {
 public:
  Address() = default;
  // NOLINTBEGIN(google-explicit-constructor): a literal is the usual way to write an address.
  Address(std::string text) : text_(std::move(text)) {}
  Address(std::string_view text) : text_(text) {}
  Address(const char* text) : text_(text) {}
  // NOLINTEND(google-explicit-constructor)

  // OK, or INVALID_ARGUMENT with what is wrong.
  absl::Status Check() const;

  std::string_view application() const;
  // Empty if the address names no node.
  std::string_view node() const;
  const std::string& ToString() const { return text_; }

  friend bool operator==(const Address&, const Address&) = default;

 private:
  std::string text_;
};

}  // namespace waybill
