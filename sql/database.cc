#include "sql/database.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "sql/odbc_string.h"
#include "sql/tls_options.h"

namespace waybill::sql {
namespace {

using Settings = std::vector<std::pair<std::string, std::string>>;

constexpr size_t kMaxTextBytes = 1000;
constexpr int kMaxPort = 65535;
constexpr const char* kUnknownScheme =
    "does not start with postgresql://, mysql://, sqlserver:// or sqlite://";

struct Scheme {
  std::string_view name;
  Dialect dialect;
  int port;
  const char* driver;
};

constexpr const char* kMariaDbDriver =
    "Driver={MariaDB Unicode};CHARSET=utf8mb4;OPTION=2";  // 2: matched rows
// Protocol's 0 turns savepoints off. Without an encoding, the driver calls setlocale(), which races with
// other threads.
constexpr const char* kPostgresDriver =
    "Driver={PostgreSQL Unicode};Protocol=7.4-0;ConnSettings=SET client_encoding TO UTF8";
constexpr Scheme kSchemes[] = {
    {"postgresql", Dialect::kPostgres, 5432, kPostgresDriver},
    {"postgres", Dialect::kPostgres, 5432, kPostgresDriver},
    {"mysql", Dialect::kMySql, 3306, kMariaDbDriver},
    {"mariadb", Dialect::kMySql, 3306, kMariaDbDriver},
    {"sqlserver", Dialect::kSqlServer, 1433, "Driver={FreeTDS};TDS_Version=7.4;ClientCharset=UTF-8"},
};

// So that a server whose machine has vanished is given up within about four seconds.
constexpr const char* kLibpqDefaults =
    "application_name=waybill keepalives_idle=2 keepalives_interval=1 keepalives_count=2 "
    "tcp_user_timeout=4000";

struct Url {
  std::string user;
  std::string password;
  std::string hosts;
  std::string database;
  Settings options;
};

absl::Status Malformed(const std::string& what) {
  return absl::InvalidArgumentError(
      absl::StrCat("the database's URL ", what,
                   "; write it as SCHEME://USER@HOST:PORT/DATABASE, with %XX for odd characters"));
}

std::pair<std::string, std::string> SplitAt(const std::string& text, char separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

std::string PercentDecoded(const std::string& text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
                           absl::ascii_isxdigit(text[i + 2]);
    decoded += is_escape ? absl::HexStringToBytes(text.substr(i + 1, 2)) : text.substr(i, 1);
    if (is_escape) i += 2;
  }
  return decoded;
}

// Drivers agree only on how to quote a password, so other values must need no quotes.
bool IsSafeUnquoted(const std::string& value) {
  return value.find_first_of(";{}") == std::string::npos && std::ranges::none_of(value, absl::ascii_iscntrl);
}

std::string PasswordSetting(const std::string& password) {
  if (password.empty()) return "";
  return absl::StrCat(";PWD={", absl::StrReplaceAll(password, {{"}", "}}"}}), "}");
}

bool IsPasswordKey(const std::string& key) {
  const std::string lower = absl::AsciiStrToLower(key);
  return absl::StrContains(lower, "pwd") || absl::StrContains(lower, "pass");
}

absl::StatusOr<Url> SplitUrl(std::string rest) {
  Url url;
  // The last @ counts, since a password may hold unescaped ones.
  if (const size_t at = rest.rfind('@'); at != std::string::npos) {
    const auto [user, password] = SplitAt(rest.substr(0, at), ':');
    if (user.find_first_of("/?") != std::string::npos) return Malformed("has an @ after its host");
    url.user = PercentDecoded(user);
    url.password = PercentDecoded(password);
    rest.erase(0, at + 1);
  }
  const auto [place, query] = SplitAt(rest, '?');
  const auto [hosts, database] = SplitAt(place, '/');
  url.hosts = hosts;
  url.database = PercentDecoded(database);
  if (url.database.empty()) return Malformed("names no database");
  bool is_safe = IsSafeUnquoted(url.user) && IsSafeUnquoted(url.hosts) && IsSafeUnquoted(url.database);
  for (const absl::string_view option : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const auto [key, value] = SplitAt(std::string(option), '=');
    if (key.empty() || value.empty()) return Malformed("has an option that is not NAME=VALUE");
    if (key == "password") {
      url.password = PercentDecoded(value);
    } else {
      is_safe &=
          IsSafeUnquoted(key) && IsSafeUnquoted(url.options.emplace_back(key, PercentDecoded(value)).second);
    }
  }
  if (!is_safe) return Malformed("may hold ; { } and control characters only in its password");
  return url;
}

absl::StatusOr<std::pair<std::string, int>> SplitHost(std::string host, int port) {
  if (const size_t colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
    if (!absl::SimpleAtoi(host.substr(colon + 1), &port) || port < 1 || port > kMaxPort)
      return Malformed("has a port that is not a number from 1 to 65535");
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  host = PercentDecoded(host);
  if (host.empty() || !IsSafeUnquoted(host)) return Malformed("names no host");
  return std::pair(host, port);
}

absl::Status NormalizeOptions(Dialect dialect, Settings& options) {
  for (auto& [key, value] : options) {
    absl::StatusOr<std::string> normalized = NormalizeUrlOption(dialect, key, value);
    if (!normalized.ok()) return normalized.status();
    value = *std::move(normalized);
  }
  return absl::OkStatus();
}

std::string OptionSettings(Dialect dialect, const Settings& options) {
  std::string text;
  if (dialect != Dialect::kPostgres) {
    for (const auto& [key, value] : options) absl::StrAppend(&text, ";", key, "=", value);
    // Some of MySQL's TLS options, such as TLSVERSION, do not turn TLS on by themselves.
    const absl::StatusOr<OdbcString> parsed = OdbcString::Parse(text);
    const bool force_tls = dialect == Dialect::kMySql && parsed.ok() && AsksForMySqlTls(*parsed);
    return force_tls ? text + ";FORCETLS=1" : text;
  }
  // The driver sets this one itself, and would turn TLS off.
  std::string ssl_mode = "prefer";
  for (const auto& [key, value] : options) {
    if (key == "sslmode") ssl_mode = value;
    absl::StrAppend(&text, " ", key, "='", absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
  }
  return absl::StrCat(";SSLmode=", ssl_mode, ";pqopt={", kLibpqDefaults, text, "}");
}

}  // namespace

absl::StatusOr<Database> Database::Parse(std::string_view text, const DatabaseOptions& options) {
  if (text.size() + options.password.size() > kMaxTextBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a database's URL or connection string takes at most ", kMaxTextBytes, " bytes"));
  }
  const std::string trimmed(absl::StripAsciiWhitespace(std::string(text)));
  const size_t colon = trimmed.find_first_of(":=");
  const std::string scheme = absl::AsciiStrToLower(trimmed.substr(0, colon));
  Database database;
  database.secrets_ = {options.password};
  absl::Status read = Malformed(kUnknownScheme);
  if (colon != std::string::npos && trimmed[colon] == '=') {
    read = database.ReadOdbcString(trimmed, options);
  } else if (colon != std::string::npos && trimmed.substr(colon).starts_with("://")) {
    const std::string rest = trimmed.substr(colon + 3);
    read =
        scheme == "sqlite" ? database.ReadSqlitePath(rest, options) : database.ReadUrl(scheme, rest, options);
  }
  if (!read.ok()) return read;
  std::erase(database.secrets_, "");
  return database;
}

absl::Status Database::ReadUrl(std::string_view scheme_name, std::string_view rest,
                               const DatabaseOptions& options) {
  const Scheme* scheme = std::ranges::find(kSchemes, scheme_name, &Scheme::name);
  if (scheme == std::end(kSchemes)) return Malformed(kUnknownScheme);
  absl::StatusOr<Url> url = SplitUrl(std::string(rest));
  if (!url.ok()) return url.status();
  dialect_ = scheme->dialect;
  if (absl::Status known = NormalizeOptions(dialect_, url->options); !known.ok()) return known;
  secrets_.push_back(url->password);
  for (const auto& [key, value] : url->options) {
    if (IsPasswordKey(key)) secrets_.push_back(value);
  }
  const std::string start =
      absl::StrCat(std::string(scheme_name), "://", url->user, url->user.empty() ? "" : "@");
  const std::string login =
      absl::StrCat(";Database=", url->database, url->user.empty() ? "" : ";UID=", url->user,
                   OptionSettings(dialect_, url->options),
                   PasswordSetting(options.password.empty() ? url->password : options.password));
  name_ = absl::StrCat(start, url->hosts, "/", url->database);
  for (const absl::string_view address : absl::StrSplit(url->hosts, ',')) {
    const auto host = SplitHost(std::string(absl::StripAsciiWhitespace(address)), scheme->port);
    if (!host.ok()) return host.status();
    servers_.push_back(
        {absl::StrCat(start, address, "/", url->database),
         absl::StrCat(scheme->driver, ";Server=", host->first, ";Port=", host->second, login)});
  }
  return absl::OkStatus();
}

absl::Status Database::ReadSqlitePath(std::string_view path, const DatabaseOptions& options) {
  if (path.empty()) return absl::InvalidArgumentError("sqlite:// must be followed by the path of a file");
  const std::string file = std::filesystem::path(options.folder) / path;
  if (!IsSafeUnquoted(file))
    return absl::InvalidArgumentError("a SQLite path cannot hold ; { } or control characters");
  dialect_ = Dialect::kSqlite;
  name_ = "sqlite://" + file;
  servers_.push_back({name_, "Driver={SQLite3};SyncPragma=FULL;BigInt=1;NoWCHAR=1;Database=" + file});
  return absl::OkStatus();
}

absl::Status Database::ReadOdbcString(std::string_view text, const DatabaseOptions& options) {
  const absl::StatusOr<OdbcString> parsed = OdbcString::Parse(text);
  if (!parsed.ok()) return parsed.status();
  if (absl::Status known = CheckTlsOptions(*parsed); !known.ok()) return known;
  std::string odbc;
  for (const auto& [key, value, written] : parsed->attributes()) {
    const std::string lower = absl::AsciiStrToLower(key);
    if (IsPasswordKey(key) || IsPasswordKey(lower == "pqopt" ? value : "")) secrets_.push_back(value);
    if (lower == "dsn" || lower == "driver" || lower == "server" || lower == "port" || lower == "database")
      absl::StrAppend(&name_, name_.empty() ? "" : ";", key, "=", value);
    if (options.password.empty() || (lower != "pwd" && lower != "password"))
      absl::StrAppend(&odbc, odbc.empty() ? "" : ";", written);
  }
  if (name_.empty())
    return absl::InvalidArgumentError("the ODBC connection string names no Driver and no DSN");
  servers_.push_back({name_, odbc + PasswordSetting(options.password)});
  return absl::OkStatus();
}

std::string Database::Redact(std::string_view text) const {
  std::vector<std::pair<absl::string_view, absl::string_view>> blanks;
  blanks.reserve(secrets_.size());
  for (const std::string& secret : secrets_) blanks.emplace_back(secret, "***");
  return absl::StrReplaceAll(std::string(text), blanks);
}

}  // namespace waybill::sql
