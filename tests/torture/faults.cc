#include "tests/torture/faults.h"

#include <csignal>

#include "absl/random/random.h"
#include "absl/time/clock.h"

namespace torture {
namespace {

size_t RandomBelow(size_t limit) {
  thread_local absl::BitGen random;
  return absl::Uniform<size_t>(random, 0, limit);
}

void SleepUpToThreeSeconds() { absl::SleepFor(absl::Milliseconds(RandomBelow(3000))); }

void StepClock(const Cluster& cluster, Node& node) {
  const bool forward = RandomBelow(2) == 0;
  node.Signal(forward ? SIGUSR1 : SIGUSR2);
  SleepUpToThreeSeconds();
  node.Signal(forward ? SIGUSR2 : SIGUSR1);
  // A new session makes the node read and save its clocks. If it were killed before that, the step
  // would count as time that it was down, and rightly end the retention of results.
  absl::SleepFor(absl::Milliseconds(100));
  cluster.Connect("Driver", node);
}

std::string_view BreakConnections(support::Relay& relay) {
  switch (RandomBelow(3)) {
    case 0:
      relay.Cut();
      return "cut connections";
    case 1:
      relay.Swallow();
      return "silent connections";
    default:
      relay.SetRefusing(true);
      relay.Cut();
      SleepUpToThreeSeconds();
      relay.SetRefusing(false);
      return "partitions";
  }
}

std::string_view FillDisk(const Node& node) {
  // From no room at all to just over the reserve.
  node.FillDisk(RandomBelow(4) * (uint64_t{8} << 20));
  SleepUpToThreeSeconds();
  node.FreeDisk();
  return "full disks";
}

std::string_view BreakDatabase(Cluster& cluster) {
  if (RandomBelow(2) == 0) {
    cluster.database_relay.Cut();
    return "cut database connections";
  }
  cluster.database.Kill();
  SleepUpToThreeSeconds();
  cluster.database.Start();
  return "killed databases";
}

std::string_view BreakEndpoint(EndpointServer& server) {
  if (RandomBelow(2) == 0) return BreakConnections(server.relay());
  server.Restart();
  return "killed endpoints";
}

}  // namespace

std::string_view InjectBrokerFault(Cluster& cluster, bool may_kill) {
  Node& node = cluster.nodes[RandomBelow(cluster.nodes.size())];
  switch (RandomBelow(may_kill ? 5 : 2)) {
    case 0:
      StepClock(cluster, node);
      return "clock steps";
    case 1:
      node.Signal(SIGSTOP);
      SleepUpToThreeSeconds();
      node.Signal(SIGCONT);
      return "frozen brokers";
    default:
      node.Kill();
      absl::SleepFor(absl::Milliseconds(RandomBelow(500)));
      node.Start();
      return "killed brokers";
  }
}

std::string_view InjectEnvironmentFault(Cluster& cluster) {
  switch (RandomBelow(7)) {
    case 0:
      return FillDisk(cluster.nodes[RandomBelow(Cluster::kNodesOnRocksDb)]);
    case 1:
      return BreakDatabase(cluster);
    case 2:
      return BreakEndpoint(RandomBelow(2) == 0 ? cluster.webhook : cluster.grpc_server);
    case 3:
      cluster.instances[RandomBelow(cluster.instances.size())].Restart();
      return "killed services";
    default:
      return BreakConnections(cluster.nodes[RandomBelow(cluster.nodes.size())].relay());
  }
}

}  // namespace torture
