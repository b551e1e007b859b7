#include "broker/config/files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "broker/config/secret.h"
#include "rpc/wire/names.h"

namespace waybill::config {

absl::Status CheckPath(std::string_view path) {
  if (!path.empty() && std::ranges::none_of(path, absl::ascii_iscntrl)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad path ", wire::Quoted(path), ": it is empty or holds a control character"));
}

absl::Status CheckVariableName(std::string_view name) { return wire::CheckName("variable", name); }

std::optional<std::string> ReadPath(Section& table, std::string_view key, const std::string& folder) {
  const std::optional<std::string> path = table.Text(key, CheckPath);
  if (!path) return std::nullopt;
  return std::filesystem::path(folder) / *path;
}

std::optional<std::string> ReadSecret(Section& table, const std::string& name, const std::string& folder,
                                      size_t min_length) {
  const std::optional<std::string> file = ReadPath(table, name + "_file", folder);
  const std::optional<std::string> variable = table.Text(name + "_env", CheckVariableName);
  if (!file && !variable) return std::nullopt;
  const absl::StatusOr<SecretPlace> place = table.Locate(file.value_or(""));
  absl::StatusOr<std::string> secret = file ? SecretFromFile(*file) : SecretFromEnvironment(*variable);
  if (file && variable) {
    secret = absl::InvalidArgumentError(absl::StrCat("it cannot go with ", name, "_env"));
  } else if (!place.ok()) {
    secret = place.status();
  } else if (*place == SecretPlace::kOtherMachine) {
    // A placeholder that differs as the secrets would.
    return absl::BytesToHexString(file ? *file : *variable);
  } else if (secret.ok() && secret->size() < min_length) {
    secret =
        absl::InvalidArgumentError(absl::StrCat("the secret must have at least ", min_length, " characters"));
  }
  if (secret.ok()) return *std::move(secret);
  table.Refuse(name + (file ? "_file" : "_env"), std::string(secret.status().message()));
  return std::nullopt;
}

}  // namespace waybill::config
