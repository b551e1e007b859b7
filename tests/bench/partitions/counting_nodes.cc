#include "tests/bench/partitions/counting_nodes.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "google/protobuf/wrappers.pb.h"
#include "tests/bench/trial.h"
#include "tests/support/eventually.h"

namespace waybill::bench {
namespace {

constexpr const char* kCounts = "Counts";
constexpr int kPartitions = 64;
constexpr uint64_t kMaxUnhandled = 4096;
constexpr size_t kSampledCalls = 200;

using Count = google::protobuf::UInt64Value;

int CountMoving(const admin::PartitionMap& map) {
  return static_cast<int>(
      std::ranges::count_if(map.partitions(), [](const auto& one) { return !one.moving_to().empty(); }));
}

}  // namespace

CountingNodes::CountingNodes(int nodes, int members, uint64_t keys) : counts_(keys) {
  for (int node = 0; node < nodes; ++node)
    brokers_.emplace_back(absl::StrCat("[broker]\nnode = \"n", node, "\"\n"));
  ReloadAll(members);
  for (int node = 0; node < 2; ++node)
    senders_.push_back(Must(Client::Connect("Sender", {.broker = brokers_[node].address()})));
  Rebalance(members);
}

std::string CountingNodes::ConfigOf(int node, int members) const {
  const auto names = [](int count) {
    std::string list;
    for (int i = 0; i < count; ++i) absl::StrAppend(&list, i > 0 ? ", " : "", "\"n", i, "\"");
    return "[" + list + "]\n";
  };
  std::string config = absl::StrCat("[broker]\nnode = \"n", node, "\"\n");
  for (int i = 0; i < std::ssize(brokers_); ++i) {
    absl::StrAppend(&config, "[[node]]\nname = \"n", i, "\"\naddress = \"", brokers_[i].address(), "\"\n",
                    i > 0 ? "links = " + names(i) : "");
  }
  return absl::StrCat(config, "[[application]]\nname = \"", kCounts, "\"\npartitions = ", kPartitions,
                      "\nnodes = ", names(members));
}

void CountingNodes::ReloadAll(int members) const {
  for (int node = 0; node < std::ssize(brokers_); ++node) brokers_[node].Reload(ConfigOf(node, members));
}

int CountingNodes::Rebalance(int members) {
  ReloadAll(members);
  while (std::ssize(instances_) < members) {
    const Client& instance = instances_.emplace_back(
        Must(Client::Connect(kCounts, {.broker = brokers_[instances_.size()].address()})));
    const auto handler = [this](Context& context, const std::string& payload) {
      return Handle(context, payload);
    };
    Require(test_support::Eventually([&] { return instance.OnMessage(handler).ok(); }),
            "an instance was refused");
  }

  // The nodes take a moment to hear of the new file and of the instances.
  const Admin admin(senders_[0]);
  absl::StatusOr<admin::PartitionMap> plan;
  const auto owner_after = [](const admin::PartitionMap::Partition& one) {
    return one.moving_to().empty() ? one.owner() : one.moving_to();
  };
  const auto has_even_plan = [&] {
    plan = admin.BalancePartitions(kCounts);
    return plan.ok() &&
           std::ranges::count(plan->partitions(), absl::StrCat("n", members - 1), owner_after) > 0 &&
           std::ranges::count(plan->partitions(), absl::StrCat("n", members), owner_after) == 0;
  };
  if (!test_support::Eventually(has_even_plan)) Require(false, "no balance: " + plan.status().ToString());
  const auto count_arrived = [&] {
    const admin::PartitionMap map = Must(admin.ListPartitions(kCounts));
    uint64_t arrived = 0;
    for (int i = 0; i < kPartitions; ++i)
      arrived += map.partitions(i).owner() == owner_after(plan->partitions(i)) ? 1 : 0;
    return arrived;
  };
  AwaitCount(count_arrived, kPartitions);
  return CountMoving(*plan);
}

absl::StatusOr<std::string> CountingNodes::Handle(Context& context, const std::string& payload) {
  uint64_t number = 0;
  int64_t sent_at_us = 0;
  std::istringstream(payload) >> number >> sent_at_us;
  Count& count = context.State<Count>();
  count.set_value(count.value() + 1);
  if (count.value() != number) ++out_of_order_;
  const int64_t wait_us = absl::ToUnixMicros(absl::Now()) - sent_at_us;
  for (int64_t longest = longest_wait_us_;
       wait_us > longest && !longest_wait_us_.compare_exchange_weak(longest, wait_us);) {
  }
  ++handled_;
  return "";
}

void CountingNodes::Send(uint64_t key) {
  const std::string payload = absl::StrCat(++counts_[key], " ", absl::ToUnixMicros(absl::Now()));
  unconfirmed_.push_back(senders_[key % 2].Start(kCounts, {.payload = payload}, {.key = absl::StrCat(key)}));
  ++sent_;
  if (unconfirmed_.size() < kMaxUnhandled) return;
  recent_.push_back(Must(unconfirmed_.front().Accepted(absl::FromChrono(test_support::kPatience))));
  unconfirmed_.pop_front();
  if (recent_.size() > kSampledCalls) recent_.pop_front();
}

void CountingNodes::AwaitHandled() {
  for (const auto& call : std::exchange(unconfirmed_, {}))
    recent_.push_back(Must(call.Accepted(absl::FromChrono(test_support::kPatience))));
  while (recent_.size() > kSampledCalls) recent_.pop_front();
  AwaitCount([this] { return handled_.load(); }, sent_);
}

uint64_t CountingNodes::CountWrongStates() const {
  std::vector<uint64_t> stored(counts_.size());
  admin::Request request;
  request.mutable_list_states()->set_application(kCounts);
  request.mutable_list_states()->set_limit(1000);
  do {
    const admin::Response page = Must(Admin(senders_[0]).Ask(request));
    for (const admin::KeyState& state : page.states()) {
      Count count;
      count.ParseFromString(state.state().value());
      stored.at(std::stoull(state.key())) += count.value();
    }
    request.mutable_list_states()->set_cursor(page.cursor());
  } while (!request.list_states().cursor().empty());
  uint64_t wrong = 0;
  for (size_t key = 0; key < stored.size(); ++key) wrong += stored[key] != counts_[key] ? 1 : 0;
  return wrong;
}

std::vector<int> CountingNodes::SampleHops() const {
  std::vector<int> hops;
  hops.reserve(recent_.size());
  for (const MessageId& id : recent_)
    hops.push_back(std::max(Must(Admin(senders_[0]).Trace(id)).message().trail_size() - 1, 0));
  return hops;
}

uint64_t CountingNodes::Commits() const {
  const std::string name = "\nwaybill_commit_duration_seconds_count ";
  uint64_t commits = 0;
  for (const test_support::BrokerProcess& broker : brokers_) {
    const std::string metrics = test_support::RunToEnd({"/usr/bin/curl", "--silent", "--noproxy", "*",
                                                        "http://" + broker.http_address() + "/metrics"})
                                    .out;
    const size_t at = metrics.find(name);
    Require(at != std::string::npos, "the metrics lack the commits");
    commits += std::stoull(metrics.substr(at + name.size()));
  }
  return commits;
}

absl::Duration CountingNodes::CpuTime() const {
  constexpr int kUserTimeField = 13;
  absl::Duration total;
  for (const test_support::BrokerProcess& broker : brokers_) {
    std::ifstream file(absl::StrCat("/proc/", broker.process().pid(), "/stat"));
    const std::vector<std::string> fields{std::istream_iterator<std::string>(file), {}};
    total +=
        absl::Seconds(std::stoll(fields.at(kUserTimeField)) + std::stoll(fields.at(kUserTimeField + 1))) /
        sysconf(_SC_CLK_TCK);
  }
  return total;
}

}  // namespace waybill::bench
