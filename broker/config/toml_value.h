#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::config {

// A value in a TOML file, with the line it is on.
struct TomlValue {
  enum class Type : uint8_t { kString, kInteger, kBoolean, kFraction, kTime, kList, kTable };

  Type type = Type::kTable;
  uint32_t line = 1;
  // Its key in the table that holds it.
  std::string key{};
  std::string text{};
  // An integer's value, or a boolean's as 0 or 1.
  int64_t number = 0;
  double fraction = 0;
  // The items of a list or a table.
  std::vector<TomlValue> items{};
};

// Reads the text of a configuration file, as ReadFileUpTo() does. An error starts with `path`.
absl::StatusOr<std::string> ReadTomlText(const std::string& path, size_t max_mebibytes);

// Returns the top table. An error starts with `file_name` and the line.
absl::StatusOr<TomlValue> ParseToml(std::string_view text, std::string_view file_name);

}  // namespace waybill::config
