// A secret is one line, without a byte-order mark or the white space around it. No error shows it.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace waybill::config {

absl::StatusOr<std::string> SecretFromFile(const std::string& path);
absl::StatusOr<std::string> SecretFromEnvironment(const std::string& variable);

}  // namespace waybill::config
