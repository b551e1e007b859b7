// A secret is one line, without a byte-order mark or the white space around it. No error shows it.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace waybill::config {

// For checking a file that another machine will use: whether that may have a secret which cannot be read
// here. `file` is empty for a secret from the environment.
using IsSecretElsewhere = bool (*)(const std::string& file);

absl::StatusOr<std::string> SecretFromFile(const std::string& path);
absl::StatusOr<std::string> SecretFromEnvironment(const std::string& variable);

}  // namespace waybill::config
