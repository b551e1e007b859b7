#include "sql/tls_options.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace waybill::sql {
namespace {

using Words = std::span<const absl::string_view>;

constexpr absl::string_view kPostgresSslModes[] = {"disable", "allow",     "prefer",
                                                   "require", "verify-ca", "verify-full"};
constexpr absl::string_view kMySqlOptions[] = {"SSLVERIFY", "SSLCA",     "SSLCAPATH",  "SSLCERT",  "SSLKEY",
                                               "SSLCRL",    "TLSKEYPWD", "TLSVERSION", "SERVERKEY"};
constexpr absl::string_view kTlsVersions[] = {"TLSv1.1", "TLSv1.2", "TLSv1.3"};
// The driver also takes a set of those as the bits of a number.
constexpr int kAllTlsVersionBits = 7;
constexpr absl::string_view kFreeTdsEncryptions[] = {"off", "request", "require"};

bool IsOneOf(Words words, absl::string_view word) {
  return std::ranges::any_of(words, [word](absl::string_view known) {
    return absl::EqualsIgnoreCase(known, absl::StripAsciiWhitespace(word));
  });
}

absl::Status MustBeOneOf(const char* what, Words words) {
  return absl::InvalidArgumentError(absl::StrCat(what, " is one of ", absl::StrJoin(words, ", ")));
}

absl::Status CheckPostgresSslMode(const std::string& mode) {
  if (std::ranges::count(kPostgresSslModes, mode) > 0) return absl::OkStatus();
  return MustBeOneOf("sslmode", kPostgresSslModes);
}

absl::Status CheckTlsVersions(const std::string& versions) {
  if (int bits = 0; absl::SimpleAtoi(versions, &bits) && bits > 0 && bits <= kAllTlsVersionBits)
    return absl::OkStatus();
  for (const absl::string_view version : absl::StrSplit(versions, ',')) {
    if (!IsOneOf(kTlsVersions, version)) return MustBeOneOf("each TLSVERSION", kTlsVersions);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> NormalizeMySqlOption(const std::string& key, const std::string& value) {
  if (!IsOneOf(kMySqlOptions, key))
    return absl::InvalidArgumentError("a MySQL URL's options are " + absl::StrJoin(kMySqlOptions, ", "));
  if (absl::EqualsIgnoreCase(key, "TLSVERSION")) {
    if (absl::Status known = CheckTlsVersions(value); !known.ok()) return known;
  }
  if (!absl::EqualsIgnoreCase(key, "SSLVERIFY")) return value;
  bool verify = false;
  if (!absl::SimpleAtob(value, &verify))
    return absl::InvalidArgumentError("SSLVERIFY is 1, true, 0 or false");
  return verify ? "1" : "0";
}

absl::Status CheckSqlServerOption(const std::string& key, const std::string& value) {
  const std::string name = absl::AsciiStrToLower(key);
  if (name == "encryption")
    return IsOneOf(kFreeTdsEncryptions, value) ? absl::OkStatus()
                                               : MustBeOneOf("Encryption", kFreeTdsEncryptions);
  if (name != "encrypt" && !name.starts_with("ssl") && !name.starts_with("tls")) return absl::OkStatus();
  return absl::InvalidArgumentError("a SQL Server URL asks for TLS with Encryption=require");
}

}  // namespace

absl::StatusOr<std::string> NormalizeUrlOption(Dialect dialect, const std::string& key,
                                               const std::string& value) {
  if (dialect == Dialect::kMySql) return NormalizeMySqlOption(key, value);
  absl::Status status;
  if (dialect == Dialect::kPostgres && key == "sslmode") status = CheckPostgresSslMode(value);
  if (dialect == Dialect::kSqlServer) status = CheckSqlServerOption(key, value);
  if (!status.ok()) return status;
  return value;
}

absl::Status CheckTlsOptions(const OdbcString& odbc) {
  if (odbc.UsesPostgresDriver()) {
    const std::string mode = odbc.Get({"sslmode"});
    return mode.empty() ? absl::OkStatus() : CheckPostgresSslMode(mode);
  }
  for (const char* flag : {"SSLVERIFY", "FORCETLS"}) {
    const std::string value = odbc.Get({flag});
    if (int number = 0; !value.empty() && !absl::SimpleAtoi(value, &number))
      return absl::InvalidArgumentError(absl::StrCat("the ODBC driver reads ", flag, " only as 0 or 1"));
  }
  const std::string versions = odbc.Get({"TLSVERSION"});
  return versions.empty() || versions == "0" ? absl::OkStatus() : CheckTlsVersions(versions);
}

bool AsksForMySqlTls(const OdbcString& odbc) {
  const auto is_set = [&](const char* key) {
    const std::string value = odbc.Get({key});
    return !value.empty() && value != "0";
  };
  // SSLMODE belongs to MySQL's own driver, and MariaDB's ignores it.
  const std::string mode = absl::AsciiStrToLower(odbc.Get({"SSLMODE"}));
  constexpr const char* kKeys[] = {"SSLVERIFY", "FORCETLS", "SSLCA",  "SSLCAPATH",
                                   "SSLCERT",   "SSLKEY",   "SSLCRL", "TLSVERSION"};
  return mode.starts_with("require") || mode.starts_with("verify") || std::ranges::any_of(kKeys, is_set);
}

}  // namespace waybill::sql
