#include "tests/simulation/cluster.h"

#include "absl/strings/str_cat.h"

namespace waybill::simulation {
namespace {

std::string NameOf(int64_t node) { return absl::StrCat("n", node); }

std::vector<core::Account> Accounts() {
  return {{.name = Operator::kName, .role = core::Account::Role::kAdmin, .token = Operator::kName},
          {.name = Sender::kName, .token = Sender::kName, .call = {"*"}, .publish = {"news.#", kNewTopic}},
          {.name = kWork, .token = kWork, .call = {"*"}, .receive = {kWork}, .subscribe = {kNewTopic}},
          {.name = kSorter, .token = kSorter, .call = {kWork}, .receive = {kSorter}},
          {.name = IdThief::kName, .token = IdThief::kName, .call = {IdThief::kName}}};
}

}  // namespace

// The model learns of purges from the history, which a small disk may not keep. A clock that steps while
// its node is down ends a short retention early.
RunOptions::RunOptions(World& world)
    : nodes(static_cast<int>(world.Chance(35) ? 1 : world.Between(2, 6))),
      shared_file(world.Chance(50)),
      accounts(world.Chance(40)),
      holds_keys(world.Chance(25)),
      small_caches(world.Chance(50)),
      small_quotas(world.Chance(25)),
      small_disks(world.Chance(25)),
      short_retention(world.Chance(30)),
      few_results(world.Chance(15)),
      clock_steps(world.Chance(25) && !short_retention),
      store_losses(world.Chance(20)),
      purges(world.Chance(20) && !small_disks),
      large_messages(world.Chance(15) || small_disks),
      long_backlogs(world.Chance(25)),
      flow_control(world.Chance(50)),
      limits(flow_control && world.Chance(50)),
      stateless(world.Chance(30)),
      deploys(world.Chance(40) && !store_losses) {}

Cluster::Site::Site(World& world, Model& model, Machine::Options options, Machine::Dialler dialler)
    : machine(world, model, std::move(options), std::move(dialler)),
      sender(world, model, machine),
      admin(world, model, machine),
      thief(world, model, machine),
      router(world, model, machine) {
  machine.Start();
  for (int64_t count = world.Between(1, 3); count > 0; --count) workers.emplace_back(world, model, machine);
}

Cluster::Cluster(World& world, Model& model, const RunOptions& options, PlantedFault planted)
    : world_(world), options_(options) {
  DrawGraph();
  for (int node = 0; node < options.nodes; ++node) {
    Machine::Options machine{.settings = SettingsOf(node), .planted = planted};
    if (options.small_disks) machine.disk_bytes = kDiskReserve + world.Between(600'000, 1'500'000);
    if (options.small_caches) machine.max_pending_bytes = world.Between(2000, 40'000);
    sites_.emplace_back(world, model, std::move(machine),
                        [this, node](const std::string& address, const std::shared_ptr<Pipe>& pipe) {
                          const Edge edge = std::minmax({node, std::stoi(address)});
                          link_pipes_.emplace(edge, pipe);
                          return !partitioned_.contains(edge) &&
                                 sites_[std::stoi(address)].machine.Accept(pipe);
                        });
  }
}

// A random tree, and some more links that make rings and diamonds. Of each link the first end can be dialled;
// some other nodes cannot.
void Cluster::DrawGraph() {
  const auto any_node = [this] { return static_cast<int>(world_.Between(0, options_.nodes - 1)); };
  for (int i = 1; i < options_.nodes; ++i) edges_.emplace(world_.Between(0, i - 1), i);
  for (int extra = any_node(); extra > 0; --extra) {
    const int a = any_node();
    const int b = any_node();
    if (a != b) edges_.insert(std::minmax(a, b));
  }
  for (const auto& [first, second] : edges_) {
    dialable_.insert(first);
    if (world_.Chance(50)) dialable_.insert(second);
  }
}

void Cluster::AddTopology(int node, core::Settings& settings) const {
  std::map<int, admin::NodeSettings> declared;
  for (const auto& [a, b] : edges_) {
    if (!options_.shared_file && a != node && b != node) continue;
    declared[a].add_links(NameOf(b));
    declared[b];
  }
  for (auto& [i, entry] : declared) {
    entry.set_name(NameOf(i));
    if (dialable_.contains(i)) entry.set_address(absl::StrCat(i));
    settings.nodes.push_back(entry);
  }
  settings.nodes.emplace_back().set_name(kAbsentNode);
}

void Cluster::AddRoutes(core::Settings& settings) {
  for (const char* name : {kAnyWork, kAllWork}) {
    admin::RouteSettings& route = settings.routes.emplace_back();
    route.set_name(name);
    route.add_match()->set_to_application(name);
    for (int node = 0; node < options_.nodes; ++node)
      route.add_to()->set_address(absl::StrCat(kWork, "@", NameOf(node)));
  }
  if (world_.Chance(50)) settings.routes[0].set_distribution(admin::RouteSettings::RANDOM);
  settings.routes[1].set_distribution(admin::RouteSettings::ALL);
}

core::Settings Cluster::SettingsOf(int node) {
  core::Settings settings{.node = NameOf(node), .disk_reserve_bytes = kDiskReserve};
  AddTopology(node, settings);
  AddRoutes(settings);
  if (options_.accounts) settings.accounts = Accounts();
  for (const char* name : {kWork, kStuck, kLedger, kSorter, IdThief::kName}) {
    admin::ApplicationSettings& application = settings.applications.emplace_back();
    application.set_name(name);
    application.add_nodes("n*");
  }
  admin::ApplicationSettings& work = settings.applications[0];
  work.add_subscribe("news.*");
  work.mutable_retry()->set_attempts(3);
  work.set_hold_key_on_dead_letter(options_.holds_keys);
  if (options_.limits) DrawFlowLimits(work);
  settings.applications[1].add_subscribe("noise.*");
  settings.applications[1].set_max_messages(2);
  if (options_.short_retention)
    settings.keep_results = settings.keep_idempotency_keys = settings.keep_history = absl::Seconds(60);
  settings.makes_spans = world_.Chance(40);
  settings.trace_sample = 0.5;
  DrawLimits(settings);
  return settings;
}

void Cluster::DrawLimits(core::Settings& settings) {
  admin::ApplicationSettings& work = settings.applications[0];
  work.mutable_retry()->set_first_ms(world_.Between(1, 600));
  // A change of it makes every link connect again.
  settings.max_message_bytes = world_.Between(8, 9) * core::kMiB;
  if (options_.small_caches) settings.cache_bytes = world_.Between(0, world_.Chance(50) ? 8000 : 100'000);
  if (options_.few_results) settings.results_bytes = world_.Between(0, 3000);
  if (!options_.small_quotas) return;
  work.set_max_messages(world_.Between(5, 100));
  settings.transit_bytes = world_.Between(1000, 10'000);
}

void Cluster::DrawFlowLimits(admin::ApplicationSettings& work) {
  if (world_.Chance(50)) work.set_rate("50/s");
  if (world_.Chance(50)) work.set_rate_per_tenant("20/s");
  work.set_burst(static_cast<uint32_t>(world_.Between(1, 4)));
  if (world_.Chance(50)) work.set_max_running(static_cast<uint32_t>(world_.Between(2, 5)));
  if (world_.Chance(50)) work.set_max_running_per_tenant(static_cast<uint32_t>(world_.Between(1, 2)));
  if (world_.Chance(25)) work.set_max_messages_per_tenant(world_.Between(5, 50));
  if (world_.Chance(50)) return;
  admin::MethodSettings& bulk = *work.add_methods();
  bulk.set_name(kBulkMethod);
  bulk.set_rate("10/s");
}

void Cluster::LiftFlowLimits() {
  for (Site& site : sites_) {
    core::Settings settings = site.machine.settings();
    admin::ApplicationSettings& work = settings.applications[0];
    work.clear_rate();
    work.clear_rate_per_tenant();
    work.clear_max_running();
    work.clear_max_running_per_tenant();
    work.clear_max_messages_per_tenant();
    work.clear_methods();
    site.machine.Reload(std::move(settings));
  }
}

void Cluster::Reconfigure(Site& site) {
  core::Settings settings = site.machine.settings();
  DrawLimits(settings);
  site.machine.Reload(std::move(settings));
}

void Cluster::Partition() {
  if (edges_.empty()) return;
  const Edge edge = *std::next(edges_.begin(), world_.Between(0, std::ssize(edges_) - 1));
  partitioned_.insert(edge);
  const auto [first, last] = link_pipes_.equal_range(edge);
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second->is_open()) world_.Chance(50) ? entry->second->Cut() : entry->second->GoSilent();
  }
  world_.In(world_.Between(10, 3000), [this, edge] { partitioned_.erase(edge); });
}

}  // namespace waybill::simulation
