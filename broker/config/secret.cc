#include "broker/config/secret.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "broker/config/read_file.h"
#include "rpc/wire/names.h"

namespace waybill::config {
namespace {

constexpr size_t kMaxSecretBytes = 4096;

absl::StatusOr<std::string> ParseSecret(const std::string& text, const std::string& origin) {
  std::string secret(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
  if (secret.empty()) return absl::InvalidArgumentError(origin + " is empty");
  if (text.size() <= kMaxSecretBytes && std::ranges::none_of(secret, absl::ascii_iscntrl)) return secret;
  return absl::InvalidArgumentError(
      absl::StrCat(origin, " must be one line of UTF-8, of at most ", kMaxSecretBytes, " bytes"));
}

}  // namespace

absl::StatusOr<std::string> SecretFromFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFileUpTo(path, kMaxSecretBytes);
  if (text.ok()) return ParseSecret(*text, "the file " + wire::Quoted(path));
  return absl::Status(text.status().code(),
                      absl::StrCat("cannot read ", wire::Quoted(path), ": ", text.status().message()));
}

absl::StatusOr<std::string> SecretFromEnvironment(const std::string& variable) {
  const std::string origin = "the environment variable " + wire::Quoted(variable);
  const char* text = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe): only read
  if (text == nullptr) return absl::NotFoundError(origin + " is not set");
  return ParseSecret(text, origin);
}

}  // namespace waybill::config
