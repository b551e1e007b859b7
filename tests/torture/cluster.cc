#include "tests/torture/cluster.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace torture {
namespace {

constexpr const char* kTopology = R"(
[[node]]
name = "a"
address = "$0"
[[node]]
name = "b"
address = "$1"
links = ["a", "c", "d"]
[[node]]
name = "c"
address = "$2"
[[node]]
name = "d"
address = "$3"

[[route]]
name = "alias"
match = [{ to_application = "Alias" }]
to = [{ address = "Ledger@c" }]

[[application]]
name = "Unread"

[[application]]
name = "Spread"
partitions = 4
nodes = ["a", "c", "d"]
retry = { attempts = "unlimited", first = "5ms", max = "200ms" }
)";

constexpr const char* kApplication = R"(
[[application]]
name = "$0"
nodes = ["$1"]
retry = { attempts = "unlimited", first = "5ms", max = "200ms" }
$2
)";

std::string Application(const char* name, const char* node, const std::string& more = "") {
  return absl::Substitute(kApplication, name, node, more);
}

// The timeout ends a request on a silent connection.
std::string EndpointSettings(const EndpointServer& server) {
  return "endpoint = '" + server.Url() + "'\nendpoint_options = { timeout = '3s' }";
}

std::string SharedConfig(const Cluster& cluster) {
  const auto& [a, b, c, d] = cluster.nodes;
  return cluster.credentials.Config() +
         absl::Substitute(kTopology, a.address(), b.address(), c.address(), d.address()) +
         Application("Audit", "a", "subscribe = ['entries']") + Application("Router", "b") +
         Application("Sagas", "b") +
         Application("Ledger", "c", "callers = ['Driver@a', 'grpc@a', 'http@a', 'Sagas@b', 'Flows@b']") +
         Application("Flows", "b") +
         Application("Limited", "c",
                     absl::Substitute("rate = '$0/s'\nmax_running = 2", Cluster::kLimitedRate)) +
         Application("Webhook", "c", EndpointSettings(cluster.webhook)) + Application("Archive", "d") +
         Application("GrpcServer", "d", EndpointSettings(cluster.grpc_server));
}

}  // namespace

Cluster::Cluster() {
  const std::string database_url = absl::StrReplaceAll(database.Url(database.NewDatabase()),
                                                       {{database.address(), database_relay.address()}});
  for (size_t i = 0; i < nodes.size(); ++i) {
    nodes[i].Configure(SharedConfig(*this), i < kNodesOnRocksDb ? "" : database_url);
    nodes[i].Start();
  }
  const std::pair<const char*, const char*> placements[] = {
      {"Audit", "a"}, {"Router", "b"}, {"Sagas", "b"},   {"Ledger", "c"}, {"Ledger", "c"}, {"Archive", "d"},
      {"Flows", "b"}, {"Flows", "b"},  {"Limited", "c"}, {"Spread", "a"}, {"Spread", "c"}, {"Spread", "d"}};
  for (const auto& [application, home] : placements) {
    instances.emplace_back(std::vector<std::string>{support::ProgramPath("torture_service"), application},
                           credentials.ProcessOptionsFor("Services", node(home).address()));
  }
}

const Node& Cluster::node(std::string_view name) const {
  return *std::ranges::find(nodes, name, &Node::name);
}

waybill::Client Cluster::Connect(const std::string& account, const Node& node) const {
  absl::StatusOr<waybill::Client> client =
      waybill::Client::Connect(account, credentials.ClientOptionsFor(account, node.address()));
  Require(client.ok(), node.name() + " takes no client: " + client.status().ToString());
  return *std::move(client);
}

}  // namespace torture
