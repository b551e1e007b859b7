#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "broker/config/files.h"
#include "broker/config/listen_address.h"
#include "broker/tools/certificates/authority.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/values.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"

namespace waybill::cli::certs_command {
namespace {

using certificates::Authority;

constexpr absl::Duration kDefaultValidity = absl::Hours(24 * 730);

struct Node {
  std::string name;
  std::vector<std::string> hosts;
};

absl::StatusOr<Node> ReadNodeWithHosts(std::string_view text) {
  const size_t equals = text.find('=');
  Node node{.name = std::string(text.substr(0, equals)), .hosts = {}};
  if (equals != std::string_view::npos) node.hosts = wire::SplitAddresses(text.substr(equals + 1));
  absl::Status status = ReadNode(node.name).status();
  for (const std::string& host : node.hosts) status.Update(config::CheckHost(host));
  if (!status.ok()) return status;
  return node;
}

absl::StatusOr<std::string> ReadAccount(std::string_view text) {
  if (absl::Status valid = wire::CheckName("account", text); !valid.ok()) return valid;
  return std::string(text);
}

absl::StatusOr<std::string> ReadFolder(std::string_view text) {
  if (absl::Status valid = config::CheckPath(text); !valid.ok()) return valid;
  return std::string(text);
}

constexpr Option<std::string> kFolder{"DIR", ReadFolder, "The authority's folder, which is made if need be"};
constexpr Option<Node> kNode{"--node NAME[=HOSTS]", ReadNodeWithHosts,
                             "A node, and the names or addresses that it is dialled by, with commas between"};
constexpr Option<std::string> kApplication{"--application NAME", ReadAccount, "An application's account"};
constexpr Option<std::string> kReader{"--reader NAME", ReadAccount, "An account that may only look"};
constexpr Option<std::string> kAdmin{"--admin NAME", ReadAccount, "An account that may do anything"};
constexpr Option<absl::Duration> kValidity{"--valid DURATION", wire::ParseDuration,
                                           "How long the certificates hold (default: 730d)"};

std::string PathLine(std::string_view key, const std::filesystem::path& path) {
  return absl::StrCat(wire::Absl(key), " = \"",
                      absl::StrReplaceAll(path.native(), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

// With {node}, one configuration serves every node.
void PrintTls(const Authority& authority, const std::vector<Node>& nodes) {
  if (nodes.empty()) return;
  const std::string stem = authority.NodeStem(nodes.size() == 1 ? nodes[0].name : "{node}");
  Print("[tls]");
  Print(PathLine("certificate", stem + ".pem"));
  Print(PathLine("key", stem + ".key"));
  Print(PathLine("authority", authority.certificate_path()));
}

absl::Status IssueAccounts(const Authority& authority, const std::vector<std::string>& names,
                           const std::string& role, absl::Duration validity) {
  for (const std::string& name : names) {
    if (absl::Status issued = authority.IssueAccount(name, validity); !issued.ok()) return issued;
    Print(absl::StrCat("\n[[account]]\nname = \"", name, "\"\nrole = \"", role, "\""));
    Print(PathLine("token_file", authority.AccountStem(name).native() + ".token"));
    if (role == "application") Print("call = []");
  }
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Authority> authority = Authority::Open(arguments.Get(kFolder));
  if (!authority.ok()) return authority.status();
  const bool names_any = std::ranges::any_of(std::vector<Parameter>{kNode, kApplication, kReader, kAdmin},
                                             [&](const Parameter& flag) { return arguments.Has(flag); });
  const absl::Duration validity = arguments.Find(kValidity).value_or(kDefaultValidity);
  const std::vector<Node> nodes = names_any ? arguments.All(kNode) : std::vector<Node>{{"local", {}}};
  for (const Node& node : nodes) {
    if (absl::Status issued = authority->IssueNode(node.name, node.hosts, validity); !issued.ok())
      return issued;
  }
  PrintTls(*authority, nodes);
  const std::vector<std::string> admins =
      names_any ? arguments.All(kAdmin) : std::vector<std::string>{"admin"};
  absl::Status status = IssueAccounts(*authority, admins, "admin", validity);
  status.Update(IssueAccounts(*authority, arguments.All(kReader), "reader", validity));
  status.Update(IssueAccounts(*authority, arguments.All(kApplication), "application", validity));
  return status;
}

}  // namespace

Command Definition() {
  return {.name = "certs",
          .summary = "Make a private authority, certificates and tokens, and print their configuration",
          .examples =
              {"waybill certs secrets >> waybill.toml",
               "waybill certs secrets --node hub=hub.example.com --node edge --admin ops --application Shop"},
          .parameters = {Required(kFolder), Repeated(kNode), Repeated(kApplication), Repeated(kReader),
                         Repeated(kAdmin), kValidity},
          .run = Run};
}

}  // namespace waybill::cli::certs_command
