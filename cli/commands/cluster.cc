#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/config/files.h"
#include "broker/config/listen_address.h"
#include "broker/tools/cluster/cluster_folder.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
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
  if (!config::CheckHost(host).ok() || host.starts_with('[') || host.size() > kMaxHostBytes) {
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
constexpr Option<std::string> kOut{"--out DIR", ReadOutFolder,
                                   "The folder to write (default: waybill-cluster)"};
constexpr Option<std::string> kNode{"--node NAME", ReadNode, "The node's name (default: hub)"};
constexpr Option<int64_t> kPostgres{"--postgresql VERSION", ReadCount,
                                    "The major version on the machines (default: 15, as in Debian 12)"};
constexpr Option<absl::Duration> kValidity{"--valid DURATION", wire::ParseDuration,
                                           "How long the certificates hold (default: 730d)"};

absl::Status Init(const Arguments& arguments) {
  cluster::Plan plan{.hosts = arguments.All(kHost)};
  plan.node = arguments.Find(kNode).value_or(plan.node);
  plan.postgres_version = arguments.Find(kPostgres).value_or(plan.postgres_version);
  plan.validity = arguments.Find(kValidity).value_or(plan.validity);
  const std::string folder = arguments.Find(kOut).value_or("waybill-cluster");
  if (absl::Status written = cluster::WriteFolder(plan, folder); !written.ok()) return written;
  const std::string shown = view::Printable(folder);
  Print(absl::StrCat("Wrote ", shown, ". It holds the cluster's keys and passwords, so keep it safe."));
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
