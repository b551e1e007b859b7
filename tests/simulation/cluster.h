#pragma once

#include <deque>
#include <map>
#include <set>

#include "tests/simulation/sender.h"
#include "tests/simulation/worker.h"

namespace waybill::simulation {

// What sets one seed's run apart, beside its timing.
struct RunOptions {
  explicit RunOptions(World& world);

  int nodes;
  // Whether each node is told the whole network, or only its neighbours.
  bool shared_file;
  bool accounts;
  bool holds_keys;
  bool small_caches;
  bool small_quotas;
  bool small_disks;
  bool short_retention;
  bool few_results;
  bool clock_steps;
  // Wipes and restores.
  bool store_losses;
  bool purges;
  bool large_messages;
  bool long_backlogs;
  // Priorities, tenants, back-off and debounce; and with those, limits on starts and running handlers.
  bool flow_control;
  bool limits;
  // A keyed delivery with state waits for its read, which would hide one that fails to wait for a commit.
  bool stateless;
  // Workers change between two releases.
  bool deploys;
};

// A random network of machines, each with its clients.
class Cluster {
 public:
  // A neighbour of every node that never connects.
  static constexpr const char* kAbsentNode = "absent";
  static constexpr uint64_t kDiskReserve = core::kMiB;

  struct Site {
    Site(World& world, Model& model, Machine::Options options, Machine::Dialler dialler);

    Machine machine;
    Sender sender;
    Operator admin;
    IdThief thief;
    RouterWorker router;
    std::deque<Worker> workers;
  };

  Cluster(World& world, Model& model, const RunOptions& options, PlantedFault planted);

  std::deque<Site>& sites() { return sites_; }
  Site& AnySite() { return sites_[world_.Between(0, std::ssize(sites_) - 1)]; }
  // Reloads the site's settings, with other limits.
  void Reconfigure(Site& site);
  // Reloads every site without limits on starts and running handlers.
  void LiftFlowLimits();
  // Cuts one link for a while.
  void Partition();

 private:
  using Edge = std::pair<int, int>;

  void DrawGraph();
  core::Settings SettingsOf(int node);
  void AddTopology(int node, core::Settings& settings) const;
  void AddRoutes(core::Settings& settings);
  void DrawLimits(core::Settings& settings);
  void DrawFlowLimits(admin::ApplicationSettings& work);

  World& world_;
  const RunOptions& options_;
  std::set<Edge> edges_;
  std::set<int> dialable_;
  std::set<Edge> partitioned_;
  std::multimap<Edge, std::shared_ptr<Pipe>> link_pipes_;
  std::deque<Site> sites_;
};

}  // namespace waybill::simulation
