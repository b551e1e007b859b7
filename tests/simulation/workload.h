#pragma once

#include <vector>

#include "tests/simulation/cluster.h"

namespace waybill::simulation {

// Makes up calls and has them sent.
class Workload {
 public:
  Workload(World& world, Model& model, Cluster& cluster, const RunOptions& options, PlantedFault planted)
      : world_(world), model_(model), cluster_(cluster), options_(options), planted_(planted) {}

  // A few calls of any kind from one node.
  void SendBurst();
  // Many calls with few keys.
  void SendBacklog();
  // More than a small disk holds, or else an event whose copies share their payload.
  void SendLargeMessages();

  // Traffic that is slow, failing, or has nowhere to go, for `duration`.
  void StartBadNeighbours(Millis duration);
  // A call that shares no key with those, and must start within `limit`.
  void SendHealthy(Millis limit);
  // A backlog of one tenant for that site, and behind it a few calls of another tenant and a few urgent ones.
  void SendUnequalTenants(Cluster::Site& to);
  // Those few must not have waited for the backlog.
  void CheckFairness();

 private:
  Call Draw(Cluster::Site& from, Cluster::Site& to);
  void DrawPath(Call& call);
  void DrawFifo(Call& call);
  void DrawThrottleAndDebounce(Call& call);
  void DrawHandlerSends(Call& parent);
  // Adds a call that the handler of `parent` sends.
  Call& AddChild(const Call& parent, Call child);
  // Adds a call to the same handler as `first`, and has it sent a little later.
  Call& AddFollower(const Call& first);

  World& world_;
  Model& model_;
  Cluster& cluster_;
  const RunOptions& options_;
  const PlantedFault planted_;
  std::vector<const Call*> backlog_;
  std::vector<const Call*> behind_backlog_;
};

}  // namespace waybill::simulation
