#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::sql {

// A parsed ODBC connection string.
class OdbcString {
 public:
  struct Attribute {
    std::string key;
    // Without its braces.
    std::string value;
    // KEY=VALUE as it was written, without a semicolon after it.
    std::string text;
  };

  // An error never quotes the text, which may hold a password.
  static absl::StatusOr<OdbcString> Parse(std::string_view text);

  const std::vector<Attribute>& attributes() const { return attributes_; }

  // The value that the driver gets for one of these synonyms, in any letter case: from the string, or else
  // from its data source in odbc.ini. Empty if there is none.
  std::string Get(std::initializer_list<const char*> keys) const;

  bool UsesPostgresDriver() const;

 private:
  const Attribute* Find(const char* key) const;

  std::vector<Attribute> attributes_;
};

}  // namespace waybill::sql
