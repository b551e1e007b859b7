#include "broker/config/toml_value.h"

#include <toml++/toml.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/config/read_file.h"
#include "broker/config/toml_nesting.h"
#include "rpc/wire/names.h"

namespace waybill::config {
namespace {

TomlValue Convert(const toml::node& node) {
  using enum TomlValue::Type;
  const uint32_t line = node.source().begin.line;
  if (const auto* text = node.as_string()) return {.type = kString, .line = line, .text = text->get()};
  if (const auto* number = node.as_integer())
    return {.type = kInteger, .line = line, .number = number->get()};
  if (const auto* flag = node.as_boolean())
    return {.type = kBoolean, .line = line, .number = flag->get() ? 1 : 0};
  if (const auto* list = node.as_array()) {
    TomlValue value{.type = kList, .line = line};
    for (const toml::node& item : *list) value.items.push_back(Convert(item));
    return value;
  }
  if (const auto* table = node.as_table()) {
    TomlValue value{.type = kTable, .line = line};
    for (const auto& [key, item] : *table) value.items.emplace_back(Convert(item)).key = key.str();
    return value;
  }
  if (const auto* fraction = node.as_floating_point())
    return {.type = kFraction, .line = line, .fraction = fraction->get()};
  return {.type = kTime, .line = line};
}

// Line `number` of the text, counted from 1.
std::string_view Line(std::string_view text, uint32_t number) {
  for (; number > 1; --number) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find_first_of("\r\n"));
}

}  // namespace

absl::StatusOr<std::string> ReadTomlText(const std::string& path, size_t max_mebibytes) {
  const size_t max_bytes = max_mebibytes << 20;
  absl::StatusOr<std::string> text = ReadFileUpTo(path, max_bytes);
  if (!text.ok()) {
    return absl::Status(text.status().code(),
                        absl::StrCat(path, ": cannot read the configuration: ", text.status().message()));
  }
  if (text->size() <= max_bytes) return text;
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": a configuration takes at most ", max_mebibytes, " MiB"));
}

absl::StatusOr<TomlValue> ParseToml(std::string_view text, std::string_view file_name) {
  if (const std::optional<size_t> offset = FindExcessiveNesting(text)) {
    return absl::InvalidArgumentError(
        absl::StrCat(wire::Absl(file_name), ":", std::ranges::count(text.substr(0, *offset), '\n') + 1,
                     ": nested too deeply, or a quote is missing; a key has at most ", kMaxTomlNesting,
                     " parts, and lists and tables nest at most ", kMaxTomlNesting, " deep"));
  }
  try {
    return Convert(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const uint32_t line = error.source().begin.line;
    return absl::InvalidArgumentError(
        absl::StrCat(wire::Absl(file_name), ":", line, ": not valid TOML: ", wire::Absl(error.description()),
                     ", in ", wire::Quoted(Line(text, line)),
                     "; the file must be UTF-8, and text, sizes and durations need straight quotes"));
  }
}

}  // namespace waybill::config
