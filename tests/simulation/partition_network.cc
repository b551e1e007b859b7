#include "tests/simulation/partition_network.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"
#include "tests/simulation/disk_checks.h"

namespace waybill::simulation {
namespace {

template <typename Value>
Value StoredOn(Machine& machine, const std::string& key) {
  Value value;
  value.ParseFromString(machine.disk().Get(key).value().value_or(""));
  return value;
}

}  // namespace

std::string PartitionNetwork::NameOf(int64_t node) { return absl::StrCat("n", node); }

std::string PartitionNetwork::KeyOf(int64_t number) { return absl::StrCat("key-", number); }

bool PartitionNetwork::AreLinked(int node, int earlier) const {
  const std::vector<int>& ring = options_.ring;
  if (ring.empty()) return !options_.is_chain || earlier + 1 == node;
  const int64_t distance = std::abs(std::ranges::find(ring, node) - std::ranges::find(ring, earlier));
  return distance == 1 || distance + 1 == std::ssize(ring);
}

core::Settings PartitionNetwork::SettingsOf(int node) const {
  core::Settings settings{.node = NameOf(node), .disk_reserve_bytes = core::kMiB};
  if (options_.small_caches) settings.cache_bytes = 4096;
  for (int i = 0; i < CountMachines(); ++i) {
    admin::NodeSettings& declared = settings.nodes.emplace_back();
    declared.set_name(NameOf(i));
    declared.set_address(absl::StrCat(i));
    for (int other = 0; other < i; ++other) {
      if (AreLinked(i, other)) declared.add_links(NameOf(other));
    }
  }
  for (const char* name : {kDiary, DiaryWorker::kEcho}) {
    admin::ApplicationSettings& application = settings.applications.emplace_back();
    application.set_name(name);
    application.mutable_retry()->set_attempts(-1);
    application.mutable_retry()->set_first_ms(100);
    application.mutable_retry()->set_max_ms(200);
  }
  admin::ApplicationSettings& diary = settings.applications[0];
  diary.set_partitions(options_.partitions);
  diary.mutable_nodes()->Assign(options_.nodes.begin(), options_.nodes.end());
  diary.set_hold_key_on_dead_letter(options_.holds_keys);
  if (options_.configure) options_.configure(settings);
  return settings;
}

PartitionNetwork::PartitionNetwork(uint64_t seed, const Options& options) : options_(options), world_(seed) {
  for (int node = 0; node < CountMachines(); ++node) {
    const auto dial = [this, node](const std::string& address, const std::shared_ptr<Pipe>& pipe) {
      const int other = std::stoi(address);
      pipes_.emplace(node, pipe);
      pipes_.emplace(other, pipe);
      return world_.now() >= std::max(isolated_until_[node], isolated_until_[other]) &&
             machine(other).Accept(pipe);
    };
    machines_.emplace_back(
        world_, model_,
        Machine::Options{
            .settings = SettingsOf(node), .planted = options.planted, .disk_bytes = options.disk_bytes},
        dial);
  }
  for (int node = 0; node < kNodes; ++node) {
    machine(node).Start();
    if (options.has_workers && node + 1 < kNodes) {
      workers_.emplace_back(world_, model_, machine(node), kDiary, behaviour_);
      echoes_.emplace_back(world_, model_, machine(node), DiaryWorker::kEcho, behaviour_);
    }
    callers_.emplace_back(world_, model_, machine(node), options.addresses.at(node));
  }
  for (int relay = kNodes; relay < CountMachines(); ++relay) machine(relay).Start();
}

void PartitionNetwork::Reload(int64_t node, uint32_t partitions, const std::vector<std::string>& nodes) {
  core::Settings settings = machine(node).settings();
  settings.applications[0].set_partitions(partitions);
  settings.applications[0].mutable_nodes()->Assign(nodes.begin(), nodes.end());
  machine(node).Reload(std::move(settings));
}

void PartitionNetwork::Reload(uint32_t partitions, const std::vector<std::string>& nodes) {
  for (int node = 0; node < kNodes; ++node) Reload(node, partitions, nodes);
}

void PartitionNetwork::Send(int64_t node, const std::string& key, char kind) {
  Sent& sent = sent_[key].emplace_back(Sent{absl::StrCat(std::string(1, kind), ++last_call_), node});
  if (kind == 'x') return caller(node).CallDirectly(key, sent.payload);
  wire::Message message;
  message.set_key(key);
  message.set_payload(sent.payload);
  if (kind == 'w') message.set_delay_ms(world_.Between(1, 3000));
  if (world_.Chance(15)) message.set_priority(world_.Chance(50) ? wire::HIGH : wire::LOW);
  if (world_.Chance(10)) message.set_tenant("tenant");
  const bool keeps_result = kind != 'd' && world_.Chance(30);
  if (keeps_result) message.set_interest(wire::KEEP_RESULT);
  const wire::Id id = caller(node).Queue(std::move(message));
  if (keeps_result) sent.id = id;
}

void PartitionNetwork::AddLoad(Millis span, int calls) {
  for (int i = 0; i < calls; ++i) {
    world_.In(world_.Between(0, span), [this] {
      const char kind = world_.Chance(2) ? 'd' : "ppppppcwxx"[world_.Between(0, 9)];
      const int64_t node = world_.Between(0, kNodes - 1);
      Send(node, KeyOf(world_.Between(0, kKeys - 1)), kind);
    });
  }
}

admin::Request PartitionNetwork::Move(int64_t partition, int64_t to) {
  admin::Request request;
  request.mutable_move_partition()->set_application(kDiary);
  request.mutable_move_partition()->set_partition(static_cast<uint32_t>(partition));
  request.mutable_move_partition()->set_node(NameOf(to));
  return request;
}

admin::Request PartitionNetwork::Balance() {
  admin::Request request;
  request.set_balance_partitions(kDiary);
  return request;
}

admin::PartitionMap PartitionNetwork::List(int64_t node) {
  admin::Request request;
  request.set_list_partitions(kDiary);
  return caller(node).AskAndWait(request).response().partition_map();
}

storage::PartitionedApplication PartitionNetwork::RecordOf(int64_t node) {
  return StoredOn<storage::PartitionedApplication>(machine(node),
                                                   records::Prefix(records::Kind::kPartitions, kDiary));
}

std::map<std::string, std::string> PartitionNetwork::StatesOf(const std::string& key) {
  std::map<std::string, std::string> states;
  for (Machine& one : machines_) {
    const std::string value = StoredOn<wire::State>(one, records::StateKey(kDiary, key)).value();
    if (!value.empty()) states[one.name()] = value;
  }
  return states;
}

ScriptedInstance& PartitionNetwork::AddInstance(int64_t node, ScriptedInstance::Handler handler,
                                                wire::Offer offer) {
  return instances_.emplace_back(world_, model_, machine(node), std::move(handler), std::move(offer));
}

std::string PartitionNetwork::KeyIn(uint32_t partition, int index) const {
  for (int64_t number = 0;; ++number) {
    if (core::PartitionOfKey(KeyOf(number), static_cast<int>(options_.partitions)) == partition &&
        index-- == 0)
      return KeyOf(number);
  }
}

void PartitionNetwork::Settle() {
  world_.RunFor(2000);
  if (!RunUntil([this] { return HasSettled(); })) model_.Violation("the network has not settled");
}

void PartitionNetwork::MoveNow(int64_t partition, int64_t to) {
  if (const wire::Answer answer = caller(0).AskAndWait(Move(partition, to)); answer.has_error())
    model_.Violation("the move was refused: " + answer.error().message());
  Settle();
}

void PartitionNetwork::Restore(int64_t node, store::Batch backup) {
  if (!backup.empty()) backup[records::Prefix(records::Kind::kRestored)] = "";
  Crash(node, 100);
  machine(node).disk().Replace(backup);
}

void PartitionNetwork::Crash(int64_t node, Millis down_for) {
  if (!machine(node).is_up()) return;
  machine(node).Crash();
  world_.In(down_for, [this, node] { machine(node).Start(); });
}

void PartitionNetwork::Isolate(int64_t node, Millis span) {
  isolated_until_[node] = world_.now() + span;
  for (auto [entry, end] = pipes_.equal_range(node); entry != end; ++entry) {
    if (entry->second->is_open()) entry->second->Cut();
  }
  pipes_.erase(node);
}

bool PartitionNetwork::RunUntil(const std::function<bool()>& done, Millis limit) {
  for (const Millis end = world_.now() + limit; !done(); world_.RunFor(50)) {
    if (world_.now() >= end) return false;
  }
  return true;
}

// All nodes that have a map agree on it, and none has anything left to do.
bool PartitionNetwork::HasSettled() {
  const storage::PartitionedApplication first = RecordOf(0);
  for (int node = 0; node < kNodes; ++node) {
    if (machine(node).settings().applications[0].partitions() == 0) continue;
    const storage::PartitionedApplication record = RecordOf(node);
    if (record.map_id() == 0 || record.map_id() != first.map_id() || record.has_outgoing() ||
        record.must_flush())
      return false;
    for (int number = 0; number < record.partitions_size(); ++number) {
      const storage::Partition& partition = record.partitions(number);
      const auto role =
          partition.owner() == NameOf(node) ? storage::Partition::ACTIVE : storage::Partition::NONE;
      if (partition.epoch() != first.partitions(number).epoch() ||
          partition.send_epoch() != partition.epoch() || partition.role() != role ||
          partition.has_leftovers() || partition.owed() || !partition.wanted_by().empty())
        return false;
    }
  }
  return true;
}

// One request goes through all nodes by its cursor.
void PartitionNetwork::RetryDeadLetters() {
  admin::Request request;
  request.mutable_retry_dead()->set_application(kDiary);
  do {
    const wire::Answer answer = caller(0).AskAndWait(request);
    if (answer.has_error()) model_.Violation("the retry has failed: " + answer.error().message());
    request.mutable_retry_dead()->set_cursor(answer.response().cursor());
  } while (!request.retry_dead().cursor().empty());
}

std::vector<std::string> PartitionNetwork::Finish() {
  world_.RunFor(15'000);
  if (!RunUntil([this] { return HasSettled(); })) model_.Violation("the moves have not ended");
  behaviour_.accepts_all = true;
  world_.RunFor(1000);
  RetryDeadLetters();
  world_.RunFor(45'000);
  for (const auto& [key, sent] : sent_) CheckKey(key, sent);
  for (Machine& one : machines_) {
    for (const std::string& problem : CheckDiskAtRest(one.disk(), /*all_lapsed=*/false))
      model_.Violation(one.name() + " " + problem);
  }
  return violations();
}

void PartitionNetwork::CheckCall(const Sent& call, std::map<std::string, int>& counts) {
  const int count = counts[call.payload];
  const auto& direct_calls = caller(call.node).direct_calls();
  const auto direct = direct_calls.find(call.payload);
  const bool must_run = !call.payload.starts_with('x') || (direct != direct_calls.end() && direct->second);
  if (count > 1 || (count == 0 && must_run))
    model_.Violation(absl::StrCat(call.payload, " has committed ", count, " times"));
  if (call.payload.starts_with('c') && counts["+" + call.payload] != 1)
    model_.Violation(call.payload + " has not had one continuation");
  if (call.id.number() != 0 &&
      StoredOn<storage::Retained>(machine(call.node), records::ResultKey(call.id)).result().payload() !=
          call.payload)
    model_.Violation(call.payload + " lacks its result");
}

void PartitionNetwork::CheckKey(const std::string& key, const std::vector<Sent>& sent) {
  std::map<std::string, std::string> states = StatesOf(key);
  const storage::PartitionedApplication record = RecordOf(0);
  if (record.partitions().empty()) return model_.Violation("there is no map");
  const std::string& owner =
      record.partitions(static_cast<int>(core::PartitionOfKey(key, record.partitions_size()))).owner();
  const std::vector<std::string> diary = absl::StrSplit(states[owner], ' ', absl::SkipEmpty());
  if (states.size() > 1) model_.Violation(key + " has state beside its owner's");

  std::map<std::string, int> counts;
  for (const std::string& payload : diary) ++counts[payload];
  std::map<int64_t, ptrdiff_t> last_of_sender;
  for (const Sent& call : sent) {
    CheckCall(call, counts);
    const char kind = call.payload[0];
    if (kind == 'x' || kind == 'w' || (kind == 'd' && !options_.holds_keys) || counts[call.payload] == 0)
      continue;
    const ptrdiff_t place = std::ranges::find(diary, call.payload) - diary.begin();
    if (place < std::exchange(last_of_sender[call.node], place))
      model_.Violation(absl::StrCat(call.payload, " from node ", call.node,
                                    " has overtaken another call: ", states[owner]));
  }
}

}  // namespace waybill::simulation
