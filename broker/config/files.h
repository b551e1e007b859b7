// The files that a configuration names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "broker/config/section.h"

namespace waybill::config {

absl::Status CheckPath(std::string_view path);
absl::Status CheckVariableName(std::string_view name);

// Reads a path, which counts from `folder` if it is relative.
std::optional<std::string> ReadPath(Section& table, std::string_view key, const std::string& folder);

// Reads a secret from the file that the key NAME_file names, or from the environment variable that NAME_env
// names. Errors never show the secret.
std::optional<std::string> ReadSecret(Section& table, const std::string& name, const std::string& folder,
                                      size_t min_length);

}  // namespace waybill::config
