#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "broker/config/config.h"
#include "broker/config/files.h"
#include "broker/config/listen_address.h"
#include "broker/tools/cluster/cluster_folder.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/storage.h"
#include "cli/values.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"
#include "view/text.h"

namespace waybill::cli::cluster_command {
namespace {

absl::StatusOr<std::string> ReadHost(std::string_view text) {
  // PostgreSQL cuts a replica's name there.
  constexpr size_t kMaxHostBytes = 63;
  std::string host = absl::AsciiStrToLower(wire::Absl(text));
  if (host.ends_with('.')) host.pop_back();
  if (!config::CheckHost(host).ok() || host.ends_with('.') || host.starts_with('[') ||
      host.size() > kMaxHostBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("bad host ", wire::Quoted(text),
                     ": write a name of at most 63 characters or an IPv4 address, without a port"));
  }
  if (host == "0.0.0.0" || config::IsLocalOnly(host + ":1"))
    return absl::InvalidArgumentError("the other machines cannot reach " + wire::Quoted(text));
  return host;
}

absl::StatusOr<std::string> ReadOutFolder(std::string_view text) {
  if (absl::Status valid = config::CheckPath(text); !valid.ok()) return valid;
  return std::string(text);
}

constexpr Option<std::string> kHost{"HOST", ReadHost,
                                    "The three machines, as clients and the others dial them"};
constexpr Option<std::string> kOut{
    "--out DIR", ReadOutFolder,
    "The folder to write (default: the cluster's folder that you are in, or waybill-cluster)"};
constexpr Option<std::string> kNode{"--node NAME", ReadNode, "The node's name (default: hub)"};
constexpr Option<int64_t> kPostgres{"--postgresql VERSION", ReadCount,
                                    "The major version on the machines (default: 15, as in Debian 12)"};
constexpr Option<absl::Duration> kValidity{
    "--valid DURATION", wire::ParseDuration,
    "How long the certificates hold (default: as the last time, or 730d)"};

absl::StatusOr<config::SecretPlace> LocateSecret(const std::filesystem::path& folder,
                                                 const std::filesystem::path& file) {
  if (file.empty() || file.is_absolute()) return config::SecretPlace::kOtherMachine;
  std::error_code ignored;
  const std::filesystem::path relative =
      std::filesystem::absolute(file, ignored).lexically_normal().lexically_relative(folder);
  if (!cluster::IsCopiedSecret(relative)) {
    return absl::InvalidArgumentError(
        "the machines would not get this file; name it secrets/accounts/NAME.token, or give its absolute "
        "path there");
  }
  const bool is_made_anew =
      relative == "secrets/accounts/admin.token" && !std::filesystem::exists(file, ignored);
  return is_made_anew ? config::SecretPlace::kOtherMachine : config::SecretPlace::kHere;
}

// As `broker --check` does, but for the store, and the certificates, which may have expired.
absl::Status CheckBrokerFile(const std::filesystem::path& folder, const std::string& node) {
  std::error_code ignored;
  // Relative, so that only the paths outside the folder are absolute.
  const std::filesystem::path file = std::filesystem::proximate(folder, ignored) / "waybill.toml";
  if (!std::filesystem::exists(file, ignored)) return absl::OkStatus();
  const absl::StatusOr<config::Config> loaded =
      config::Load(file.lexically_normal(), /*node=*/"",
                   [&](const std::string& secret) { return LocateSecret(folder, secret); });
  if (!loaded.ok()) return loaded.status();
  if (loaded->settings.node != node) {
    return absl::InvalidArgumentError(absl::StrCat("waybill.toml has the node \"", loaded->settings.node,
                                                   "\", but the certificates are for \"", node, "\""));
  }
  absl::Status valid = config::Check(*loaded);
  if (const absl::Status storage = CheckStorage(*loaded); !absl::IsUnimplemented(storage))
    valid.Update(storage);
  return valid;
}

absl::Status Init(const Arguments& arguments) {
  cluster::Plan plan{.hosts = arguments.All(kHost)};
  plan.node = arguments.Find(kNode).value_or(plan.node);
  plan.postgres_version = arguments.Find(kPostgres).value_or(plan.postgres_version);
  plan.validity = arguments.Find(kValidity);
  if (const absl::Status valid = cluster::CheckPlan(plan); !valid.ok())
    return UsageError(std::string(valid.message()));
  const std::string out = arguments.Find(kOut).value_or("waybill-cluster");
  const std::optional<std::filesystem::path> existing = cluster::FindFolder(out);
  if (existing) {
    if (absl::Status same = cluster::CheckSameCluster(plan, *existing); !same.ok()) return same;
    if (const absl::Status valid = CheckBrokerFile(*existing, plan.node); !valid.ok())
      return WithAdvice(NoteAllButLast(valid), "nothing was written");
  }
  const std::filesystem::path folder = existing.value_or(out);
  const absl::StatusOr<absl::Duration> validity = cluster::WriteFolder(plan, folder);
  if (!validity.ok()) return validity.status();
  const std::string shown = view::Printable(folder.native());
  Print(existing ? absl::StrCat("Renewed the cluster in ", shown, ", with the same keys and passwords.")
                 : absl::StrCat("Created a new cluster in ", shown,
                                ". It holds the keys and passwords, so keep it safe."));
  Print(absl::StrCat("The certificates hold until ",
                     view::TimeText(absl::ToUnixMillis(absl::Now() + *validity)), "."));
  Print("Copy each of these folders to its machine, and run its install.sh there as root:");
  for (const std::string& host : plan.hosts) Print(absl::StrCat("  ", shown, "/machines/", host));
  Print(absl::StrCat("Then: cd ", shown, " && . ./admin.env && waybill status"));
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "cluster",
          .summary = "Set up a node on three machines, which survives the loss of one",
          .subcommands = {
              {.name = "init",
               .summary = "Write each machine's configuration, certificates and systemd units",
               .examples = {"waybill cluster init a.example.com b.example.com c.example.com",
                            "waybill cluster init 10.0.0.1 10.0.0.2 10.0.0.3 --node shop --out shop-cluster"},
               .parameters = {Required(Repeated(kHost)), kOut, kNode, kPostgres, kValidity},
               .run = Init},
          }};
}

}  // namespace waybill::cli::cluster_command
