// A connection string holds a password, so nothing of it is repeated but its server, database and user.
#include "import/storage.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "broker/config/listen_address.h"

namespace waybill::dotnetmq {
namespace {

constexpr const char* kPasswordVariable = "WAYBILL_STORAGE_PASSWORD";

// By keys in lower case and without spaces.
using Options = std::map<std::string, std::string>;

// Takes a value in braces or quotes off the text. Within it, the closing mark is doubled.
std::optional<std::string> TakeEnclosed(absl::string_view& text) {
  const std::string close(1, text.front() == '{' ? '}' : text.front());
  text.remove_prefix(1);
  std::string value;
  for (size_t end = text.find(close); end != absl::string_view::npos; end = text.find(close)) {
    absl::StrAppend(&value, text.substr(0, end));
    text.remove_prefix(end + 1);
    if (!absl::ConsumePrefix(&text, close)) return value;
    value += close;
  }
  return std::nullopt;
}

std::optional<std::string> TakeValue(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  if (text.find_first_of("{\"'") == 0) return TakeEnclosed(text);
  const absl::string_view value = text.substr(0, text.find(';'));
  text.remove_prefix(value.size());
  return std::string(absl::StripTrailingAsciiWhitespace(value));
}

// Empty if the text is malformed.
Options ReadOptions(absl::string_view text) {
  Options options;
  for (size_t start = text.find_first_not_of("; "); start != absl::string_view::npos;
       start = text.find_first_not_of("; ")) {
    const size_t equals = text.find_first_of("=;", start);
    if (equals == absl::string_view::npos || text[equals] != '=') return {};
    const std::string key =
        absl::StrReplaceAll(absl::AsciiStrToLower(text.substr(start, equals - start)), {{" ", ""}});
    text.remove_prefix(equals + 1);
    const std::optional<std::string> value = TakeValue(text);
    // A missing semicolon may have joined a password to the value before it.
    const bool is_password = key == "password" || key == "pwd";
    if (!value || (!is_password && value->find('=') != std::string::npos)) return {};
    options[key] = *value;
  }
  return options;
}

std::string Take(Options& options, std::initializer_list<const char*> synonyms) {
  std::string value;
  for (const char* key : synonyms) {
    if (auto entry = options.extract(key)) value = std::move(entry.mapped());
  }
  return value;
}

std::string PercentEncoded(const std::string& text) {
  std::string encoded;
  for (const char& c : text) {
    const bool is_plain = absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
    encoded += is_plain ? std::string(1, c) : "%" + absl::BytesToHexString({&c, 1});
  }
  return encoded;
}

// HOST or HOST:PORT. Empty if a URL cannot say it, as with a socket's path.
std::string TakeServer(Options& options) {
  std::string host(absl::StripPrefix(Take(options, {"server", "host", "datasource", "address"}), "tcp:"));
  std::string port = Take(options, {"port"});
  if (const size_t mark = host.find_first_of(",:"); mark != std::string::npos) {
    port = std::string(absl::StripAsciiWhitespace(host.substr(mark + 1)));
    host.resize(mark);
  }
  if (!config::CheckHost(host).ok()) return "";
  if (port.empty()) return host;
  return config::CheckListenAddress(host + ":" + port).ok() ? host + ":" + port : "";
}

void WriteDatabase(const char* scheme, const Element& setting, Options options, ConfigWriter& writer) {
  const std::string server = TakeServer(options);
  const std::string database = Take(options, {"database", "initialcatalog"});
  const std::string user = Take(options, {"uid", "user", "userid", "username"});
  const bool has_password = !Take(options, {"password", "pwd"}).empty();
  Take(options, {"driver"});
  if (server.empty() || database.empty()) {
    return writer.Warn(setting,
                       absl::StrCat("no server and database could be read from a connection string, so "
                                    "the broker will use a data folder; for a database, set storage = \"",
                                    scheme, "://USER@HOST:PORT/DATABASE\""));
  }
  writer.Set("storage", TomlString(absl::StrCat(scheme, "://", PercentEncoded(user), user.empty() ? "" : "@",
                                                server, "/", PercentEncoded(database))));
  if (has_password) {
    writer.Set("storage_password_env", TomlString(kPasswordVariable));
    writer.Warn(setting, absl::StrCat("left out the database's password; give it to the broker in ",
                                      kPasswordVariable));
  }
  if (!options.empty())
    writer.Warn(setting,
                "left out the connection string's other options; add any for TLS to the storage URL");
}

const char* SchemeOf(const std::string& type) {
  if (type == "mysql-odbc" || type == "mysql-net") return "mysql";
  return type == "postgresql" ? "postgresql" : nullptr;
}

}  // namespace

absl::Status WriteStorage(const Element* type, const Element* connection_string, ConfigWriter& writer) {
  const std::string kind = type == nullptr ? "" : absl::AsciiStrToLower(type->Attribute("Value"));
  if (kind == "memory") {
    writer.Set("storage", TomlString("memory"));
  } else if (kind == "sqlite") {
    writer.Warn(*type,
                "a data folder takes the place of SQLite; messages that wait in DotNetMQ are not moved");
  } else if (kind == "mssql") {
    writer.Warn(
        *type,
        "a broker cannot store in SQL Server, so it will use a data folder; for a database, set storage "
        "to a PostgreSQL or MySQL URL. Messages that wait in DotNetMQ's tables are not moved");
  } else if (const char* scheme = SchemeOf(kind)) {
    const Element& setting = connection_string != nullptr ? *connection_string : *type;
    WriteDatabase(scheme, setting, ReadOptions(setting.Attribute("Value")), writer);
    writer.Warn(*type, "messages that wait in DotNetMQ's tables are not moved");
  } else if (!kind.empty()) {
    return type->Error("the StorageType must be SQLite, Memory, MySQL-ODBC, MySQL-Net, MSSQL or PostgreSQL");
  }
  return absl::OkStatus();
}

}  // namespace waybill::dotnetmq
