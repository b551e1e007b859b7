#include "sql/odbc_string.h"

#include <odbcinst.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace waybill::sql {
namespace {

// Takes one value off the front of the text, up to its semicolon.
absl::StatusOr<std::string> TakeValue(std::string_view& text) {
  std::string value;
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text.starts_with('{')) {
    for (text.remove_prefix(1); !text.starts_with('}') || text.starts_with("}}");) {
      if (text.empty()) return absl::InvalidArgumentError("the ODBC connection string has a { without its }");
      value += text.front();
      text.remove_prefix(text.front() == '}' ? 2 : 1);
    }
    text.remove_prefix(1);
  }
  const size_t end = std::min(text.find(';'), text.size());
  value += text.substr(0, end);
  text.remove_prefix(end);
  return value;
}

std::string ReadDataSource(const std::string& name, const char* key) {
  std::array<char, 1024> value{};
  SQLGetPrivateProfileString(name.c_str(), key, "", value.data(), value.size() - 1, "ODBC.INI");
  return value.data();
}

}  // namespace

absl::StatusOr<OdbcString> OdbcString::Parse(std::string_view text) {
  OdbcString parsed;
  while (text.find_first_not_of("; ") != std::string_view::npos) {
    text.remove_prefix(text.find_first_not_of("; "));
    const std::string_view start = text;
    const size_t equals = text.find_first_of("=;");
    if (equals == std::string_view::npos || text[equals] != '=')
      return absl::InvalidArgumentError("the ODBC connection string has a part that is not NAME=VALUE");
    text.remove_prefix(equals + 1);
    absl::StatusOr<std::string> value = TakeValue(text);
    if (!value.ok()) return value.status();
    parsed.attributes_.push_back(
        {.key = std::string(absl::StripAsciiWhitespace(std::string(start.substr(0, equals)))),
         .value = *std::move(value),
         .text = std::string(start.substr(0, start.size() - text.size()))});
  }
  return parsed;
}

std::string OdbcString::Get(std::initializer_list<const char*> keys) const {
  for (const char* key : keys) {
    if (const Attribute* attribute = Find(key)) return attribute->value;
  }
  const Attribute* data_source = Find("dsn");
  if (data_source == nullptr) return "";
  for (const char* key : keys) {
    if (std::string value = ReadDataSource(data_source->value, key); !value.empty()) return value;
  }
  return "";
}

bool OdbcString::UsesPostgresDriver() const {
  const std::string driver = absl::AsciiStrToLower(Get({"driver"}));
  return absl::StrContains(driver, "postgres") || absl::StrContains(driver, "psql");
}

// Drivers take the last of several.
const OdbcString::Attribute* OdbcString::Find(const char* key) const {
  const auto found =
      std::find_if(attributes_.rbegin(), attributes_.rend(),
                   [key](const Attribute& attribute) { return absl::EqualsIgnoreCase(attribute.key, key); });
  return found == attributes_.rend() ? nullptr : &*found;
}

}  // namespace waybill::sql
