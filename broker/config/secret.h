// A secret is one line, without a byte-order mark or the white space around it. No error shows it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace waybill::config {

enum class SecretPlace : uint8_t { kHere, kOtherMachine };
// For checking a file that another machine will use: says where a secret is, or why that machine would lack
// it. `file` is empty for a secret from the environment.
using SecretLocator = std::function<absl::StatusOr<SecretPlace>(const std::string& file)>;

absl::StatusOr<std::string> SecretFromFile(const std::string& path);
absl::StatusOr<std::string> SecretFromEnvironment(const std::string& variable);

}  // namespace waybill::config
