#include "tests/simulation/scenario.h"

#include <deque>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/simulation/actors.h"

namespace waybill::simulation {
namespace {

constexpr Millis kHour = 3'600'000;
// Time for the nodes to learn the network, for orders and faults, and for all to come to rest.
constexpr Millis kWarmUp = 2000;
constexpr Millis kStorm = 12'000;
constexpr Millis kCalm = 60'000;
constexpr int kOrders = 300;
constexpr int kFaults = 40;

// What sets one seed's run apart, beside its timing.
struct Weather {
  explicit Weather(World& world)
      : nodes(static_cast<int>(world.Chance(30) ? 1 : world.Between(2, 6))),
        shared_file(world.Chance(50)),
        holds_keys(world.Chance(25)),
        tight(world.Chance(40)),
        clock_steps(world.Chance(20)),
        full_disks(world.Chance(20)),
        disasters(world.Chance(20)),
        purges(world.Chance(15)) {}

  int nodes;
  // Whether each node is told the whole network, or only its neighbours.
  bool shared_file;
  bool holds_keys;
  // Small caches and quotas.
  bool tight;
  bool clock_steps;
  bool full_disks;
  // Wipes and restores.
  bool disasters;
  bool purges;
};

class Scenario {
 public:
  Scenario(uint64_t seed, Sabotage sabotage, bool narrate)
      : world_(seed), model_(world_, narrate), sabotage_(sabotage) {
    DrawGraph();
    for (int i = 0; i < weather_.nodes; ++i) AddMachine(i);
  }

  Verdict Run() {
    world_.RunFor(kWarmUp);
    for (int i = 0; i < kOrders / 5; ++i) world_.In(world_.Between(0, kStorm), [this] { PlaceBurst(); });
    for (int i = 0; i < kFaults; ++i) world_.In(world_.Between(0, kStorm), [this] { Strike(); });
    world_.RunFor(kStorm + 1);
    Heal();
    CheckIdle();
    for (const Machine& machine : machines_) model_.ReadDisk(machine.name(), machine.disk());
    model_.Judge();
    model_.verdict().nodes = weather_.nodes;
    model_.verdict().fingerprint = world_.fingerprint();
    return model_.verdict();
  }

 private:
  static std::string NameOf(int64_t node) { return absl::StrCat("n", node); }
  int AnyNode() { return static_cast<int>(world_.Between(0, weather_.nodes - 1)); }

  // A random tree, and some more links that make rings and diamonds. Of each link the first end can be
  // dialled; some other nodes cannot.
  void DrawGraph() {
    for (int i = 1; i < weather_.nodes; ++i) edges_.emplace(world_.Between(0, i - 1), i);
    for (int64_t extra = world_.Between(0, weather_.nodes - 1); extra > 0; --extra) {
      const int a = AnyNode();
      const int b = AnyNode();
      if (a != b) edges_.insert(std::minmax(a, b));
    }
    for (const auto& [first, second] : edges_) {
      dialable_.insert(first);
      if (world_.Chance(50)) dialable_.insert(second);
    }
  }

  core::Settings SettingsOf(int node) {
    core::Settings settings{.node = NameOf(node)};
    std::map<int, admin::NodeSettings> declared;
    for (const auto& [a, b] : edges_) {
      if (!weather_.shared_file && a != node && b != node) continue;
      declared[a].add_links(NameOf(b));
      declared[b];
    }
    for (auto& [i, entry] : declared) {
      entry.set_name(NameOf(i));
      if (dialable_.contains(i)) entry.set_address(absl::StrCat(i));
      settings.nodes.push_back(entry);
    }
    settings.applications.emplace_back().set_name(kLedger);
    admin::ApplicationSettings& work = settings.applications.emplace_back();
    work.set_name(kWork);
    work.add_subscribe("news.*");
    work.mutable_retry()->set_attempts(3);
    work.mutable_retry()->set_first_ms(world_.Between(1, 600));
    work.set_hold_key_on_dead_letter(weather_.holds_keys);
    if (weather_.tight) {
      work.set_max_messages(world_.Between(5, 100));
      settings.cache_bytes = world_.Between(0, 8000);
      settings.transit_bytes = world_.Between(1000, 10'000);
    }
    return settings;
  }

  void AddMachine(int node) {
    const auto dial = [this, node](const std::string& address, const std::shared_ptr<Pipe>& pipe) {
      const std::pair<int, int> edge = std::minmax({node, std::stoi(address)});
      link_pipes_.emplace(edge, pipe);
      return !partitioned_.contains(edge) && machines_[std::stoi(address)].Accept(pipe);
    };
    Machine& machine = machines_.emplace_back(world_, model_, SettingsOf(node), sabotage_, dial);
    machine.Start();
    senders_.emplace_back(world_, model_, machine);
    for (int64_t count = world_.Between(1, 3); count > 0; --count)
      workers_.emplace_back(world_, model_, machine);
  }

  Order DrawOrder(int from, int to) {
    Order order{.from = NameOf(from), .to = NameOf(to), .sent_at = world_.now()};
    if (world_.Chance(20)) order.rule = world_.Chance(50) ? wire::TRANSIENT : wire::DIRECT;
    if (world_.Chance(60)) order.key = absl::StrCat("k", world_.Between(0, 2));
    if (order.rule != wire::DIRECT && world_.Chance(10)) order.delay = world_.Between(1, 3000);
    order.awaited = order.rule == wire::DIRECT || world_.Chance(25);
    if (!order.awaited && world_.Chance(10)) order.to.clear();
    order.bulk = order.key.empty() && !order.awaited && !order.to.empty() && world_.Chance(70);
    if (world_.Chance(15)) order.retries = static_cast<int>(world_.Between(1, 4));
    order.fails_finally = !weather_.holds_keys && world_.Chance(3);
    return order;
  }

  void PlaceBurst() {
    const int from = AnyNode();
    const int to = AnyNode();
    const size_t first = model_.orders().size();
    const size_t count = world_.Between(1, 9);
    for (size_t i = 0; i < count; ++i) model_.orders().push_back(DrawOrder(from, to));
    for (size_t i = 0; i < count; ++i) {
      const size_t index = first + (sabotage_ == Sabotage::kReorder ? count - 1 - i : i);
      const Order& order = model_.orders()[index];
      const Millis ttl = !weather_.holds_keys && world_.Chance(8) ? world_.Between(1, 2000) : 0;
      senders_[from].Place(index, ttl, /*twice=*/order.rule == wire::PERSISTENT && world_.Chance(10));
      if (order.rule != wire::DIRECT && !order.to.empty() && world_.Chance(6)) {
        world_.In(world_.Between(0, 500), [this, from, index] { senders_[from].Cancel(index); });
      }
    }
    // Faults at random times would mostly meet an idle network.
    if (world_.Chance(30)) world_.In(world_.Between(0, 12), [this] { Strike(); });
  }

  void Strike() {
    if (healed_) return;
    const int node = AnyNode();
    Machine& machine = machines_[node];
    const int64_t kind = world_.Between(0, 12);
    model_.Note(absl::StrCat("fault ", kind, " at ", machine.name()));
    if (kind <= 1) Crash(machine);
    if (Pipe* pipe = machine.AnyPipe(); pipe != nullptr && (kind == 2 || kind == 3))
      kind == 2 ? pipe->Cut() : pipe->Swallow();
    if (kind == 4) workers_[world_.Between(0, std::ssize(workers_) - 1)].Restart();
    if (kind == 5) machine.FailNextCommit();
    if (kind == 6) Partition();
    if (kind == 7) Pause(node);
    if (kind == 8 && weather_.clock_steps) StepClock(machine, kHour * world_.Between(-1, 1));
    if (kind == 9 && weather_.full_disks) FillDisk(machine);
    if (kind == 10 && weather_.disasters && world_.now() < kWarmUp + (kStorm / 2)) LoseDisk(machine);
    if (kind == 11 && weather_.holds_keys) RetryDeadLetters(node);
    if (kind == 12 && weather_.purges) senders_[node].Purge();
  }

  void Crash(Machine& machine) {
    ++model_.verdict().crashes;
    machine.Crash();
    world_.In(world_.Between(1, 500), [&machine] { machine.Start(); });
  }

  void Partition() {
    if (edges_.empty()) return;
    const std::pair<int, int> edge = *std::next(edges_.begin(), world_.Between(0, std::ssize(edges_) - 1));
    partitioned_.insert(edge);
    const auto [first, last] = link_pipes_.equal_range(edge);
    for (auto entry = first; entry != last; ++entry) {
      if (entry->second->is_open()) world_.Chance(50) ? entry->second->Cut() : entry->second->Swallow();
    }
    world_.In(world_.Between(10, 3000), [this, edge] { partitioned_.erase(edge); });
  }

  void SetPaused(int node, bool paused) {
    admin::Request request;
    request.mutable_pause()->set_application(kWork);
    request.mutable_pause()->set_paused(paused);
    senders_[node].Ask(request);
  }

  void Pause(int node) {
    SetPaused(node, true);
    world_.In(world_.Between(1, 1000), [this, node] { SetPaused(node, false); });
  }

  void RetryDeadLetters(int node) {
    admin::Request request;
    request.mutable_retry_dead();
    senders_[node].Ask(request);
  }

  void StepClock(Machine& machine, Millis offset) {
    model_.OnClockStep();
    machine.SetWallOffset(offset);
  }

  void FillDisk(Machine& machine) {
    machine.SetFreeBytes(world_.Between(0, static_cast<int64_t>(core::Settings().disk_reserve_bytes)));
    world_.In(world_.Between(1, 2000), [&machine] { machine.SetFreeBytes(std::nullopt); });
  }

  // A wipe, or a backup that is restored a little later.
  void LoseDisk(Machine& machine) {
    world_.In(world_.Between(0, 1500),
              [this, &machine, backup = world_.Chance(50) ? machine.CopyDisk() : store::Batch()] {
                model_.Note("the disk of " + machine.name() + " is replaced");
                model_.OnDisaster();
                Crash(machine);
                machine.ReplaceDisk(backup);
              });
  }

  void Heal() {
    healed_ = true;
    for (Millis round = 0; round < 20; ++round) {
      for (int node = 0; node < weather_.nodes; ++node) {
        if (weather_.clock_steps) StepClock(machines_[node], 2 * kHour);
        SetPaused(node, false);
        if (weather_.holds_keys) RetryDeadLetters(node);
      }
      world_.RunFor(kCalm / 20);
    }
  }

  void CheckIdle() {
    world_.RunFor(kCalm / 4);
    const uint64_t frames = world_.frames();
    world_.RunFor(kCalm / 4);
    if (world_.frames() != frames) model_.Violation("the network never falls idle");
  }

  World world_;
  Model model_;
  const Sabotage sabotage_;
  const Weather weather_{world_};
  std::set<std::pair<int, int>> edges_;
  std::set<int> dialable_;
  std::set<std::pair<int, int>> partitioned_;
  std::multimap<std::pair<int, int>, std::shared_ptr<Pipe>> link_pipes_;
  std::deque<Machine> machines_;
  std::deque<Sender> senders_;
  std::deque<Worker> workers_;
  bool healed_ = false;
};

}  // namespace

Verdict Simulate(uint64_t seed, Sabotage sabotage, bool narrate) {
  return Scenario(seed, sabotage, narrate).Run();
}

}  // namespace waybill::simulation
