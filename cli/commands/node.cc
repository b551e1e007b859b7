#include <utility>

#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/network.h"
#include "cli/output.h"
#include "rpc/wire/settings_checks.h"

namespace waybill::cli::node_command {
namespace {

constexpr Option<std::string> kName{"NODE", ReadNodePattern, "A node's name, or a fleet's such as 'shop-*'"};
constexpr Option<std::string> kOtherEnd{"OTHER", ReadNodePattern,
                                        "The link's other end (default: the answering node)"};
constexpr Option<std::string> kDialAddress{"--address ADDR", ReadBrokerAddresses,
                                           "HOST:PORT or unix:PATH; a node without one dials out"};
constexpr Option<std::string> kLink{"--link NODE", ReadNodePattern, "Also link it to this node or fleet"};
constexpr Switch kLeaf{"--leaf", "Under TLS it speaks for itself alone (default: if it has no address)"};
constexpr Switch kNoLeaf{"--no-leaf", "It may carry other nodes' messages and requests"};

absl::Status List(const Arguments& arguments) {
  const absl::StatusOr<admin::NodeStatus> status = FetchStatus(arguments);
  if (!status.ok()) return status.status();
  if (arguments.Has(kJson)) {
    for (const admin::KnownNode& node : status->nodes()) Print(KnownNodeJson(node).ToString());
    for (const view::JsonObject& fleet : FleetsJson(*status)) Print(fleet.ToString());
  } else {
    PrintNodes(*status);
  }
  return absl::OkStatus();
}

absl::Status Add(const Arguments& arguments) {
  admin::Request request;
  admin::NodeSettings& node = *request.mutable_add_node();
  node.set_name(arguments.Get(kName));
  node.set_address(arguments.Find(kDialAddress).value_or(""));
  for (const std::string& link : arguments.All(kLink)) node.add_links(link);
  if (arguments.Has(kLeaf) && arguments.Has(kNoLeaf))
    return UsageError("--leaf and --no-leaf contradict each other");
  if (arguments.Has(kLeaf) || arguments.Has(kNoLeaf)) node.set_leaf(arguments.Has(kLeaf));
  if (const absl::Status valid = wire::CheckSettings(node); !valid.ok())
    return UsageError(std::string(valid.message()));
  return ChangeNamed(arguments, std::move(request), "added", arguments.Get(kName));
}

absl::Status Remove(const Arguments& arguments) {
  admin::Request request;
  request.set_remove_node(arguments.Get(kName));
  return ChangeNamed(arguments, std::move(request), "removed", arguments.Get(kName));
}

absl::Status ChangeLink(const Arguments& arguments, bool remove) {
  admin::Request request;
  request.mutable_link()->set_from(arguments.Find(kOtherEnd).value_or(""));
  request.mutable_link()->set_to(arguments.Get(kName));
  request.mutable_link()->set_remove(remove);
  return ChangeNamed(arguments, std::move(request), remove ? "unlinked" : "linked", arguments.Get(kName));
}

absl::Status Link(const Arguments& arguments) { return ChangeLink(arguments, /*remove=*/false); }
absl::Status Unlink(const Arguments& arguments) { return ChangeLink(arguments, /*remove=*/true); }

}  // namespace

Command Definition() {
  return {.name = "node",
          .summary = "List, add, remove, link or unlink the nodes of the network",
          .examples = {"waybill node list", "waybill node add hub --address hub.example.com:10905",
                       "waybill node link hub"},
          .subcommands = {
              {.name = "list",
               .summary = "List every known node with its links and applications, and the fleets",
               .examples = {"waybill node list --json"},
               .parameters = WithAdminFlags({}),
               .run = List},
              {.name = "add",
               .summary = "Add a node, or set its address and add links",
               .examples = {"waybill node add hub --address hub.example.com:10905 --link edge"},
               .parameters = WithAdminFlags({Required(kName), kDialAddress, Repeated(kLink), kLeaf, kNoLeaf}),
               .run = Add},
              {.name = "remove",
               .summary = "Remove an added node or fleet with its links, or forget a fleet's absent member",
               .examples = {"waybill node remove shop-17"},
               .parameters = WithAdminFlags({Required(kName)}),
               .run = Remove},
              {.name = "link",
               .summary = "Add a two-way link; the brokers at both its ends must be told",
               .examples = {"waybill node link hub", "waybill node link 'shop-*' --node hub"},
               .parameters = WithAdminFlags({Required(kName), kOtherEnd}),
               .run = Link},
              {.name = "unlink",
               .summary = "Remove a link that was added; the messages that wait for it are kept",
               .examples = {"waybill node unlink hub"},
               .parameters = WithAdminFlags({Required(kName), kOtherEnd}),
               .run = Unlink},
          }};
}

}  // namespace waybill::cli::node_command
