// Durable reply streams and a watch, on three nodes in a line, through crashes, cuts and full disks.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "rpc/wire/features.h"
#include "rpc/wire/topics.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/feed_clients.h"
#include "waybill/storage.pb.h"

namespace waybill::simulation {
namespace {

constexpr Millis kFeedFaultTime = 20'000;
constexpr Millis kFeedHealTime = 150'000;
constexpr Millis kFeedRetention = 240'000;
constexpr uint64_t kSmallStreamBytes = 4096;
constexpr size_t kJobsPerDestination = 2;

core::Settings FeedNodeSettings(int node, bool small_streams) {
  core::Settings settings{.node = absl::StrCat("n", node), .disk_reserve_bytes = core::kMiB};
  settings.keep_results = absl::Milliseconds(kFeedRetention);
  settings.keep_history = absl::Seconds(1);
  if (small_streams) settings.max_stream_bytes = kSmallStreamBytes;
  // There, two streams at their limit take over half of the node's room.
  if (small_streams && node == 2) settings.streams_bytes = 3 * kSmallStreamBytes;
  for (int i = 0; i < 3; ++i) {
    admin::NodeSettings& declared = settings.nodes.emplace_back();
    declared.set_name(absl::StrCat("n", i));
    declared.set_address(absl::StrCat(i));
    if (i < 2) declared.add_links(absl::StrCat("n", i + 1));
  }
  admin::ApplicationSettings& job = settings.applications.emplace_back();
  job.set_name("Job");
  job.add_nodes("n*");
  job.mutable_retry()->set_attempts(-1);
  job.mutable_retry()->set_max_ms(1000);
  if (node != 1) return settings;
  // The first broker does not know where these calls end up.
  admin::RouteSettings& route = settings.routes.emplace_back();
  route.set_name("divert");
  route.add_match()->set_to_application("Diverted");
  route.add_to()->set_address("Job@n1");
  return settings;
}

wire::Message StreamCall(size_t job) {
  wire::Message call;
  call.set_payload(absl::StrCat(job));
  call.set_interest(wire::KEEP_RESULT);
  call.set_stores_replies(true);
  return call;
}

class FeedScenario {
 public:
  FeedScenario(uint64_t seed, PlantedFault planted, FeedCounts& counts) : world_(seed), counts_(counts) {
    for (int node = 0; node < 3; ++node) {
      Machine::Options options{.settings = FeedNodeSettings(node, small_streams_), .planted = planted};
      if (small_disks_) options.disk_bytes = 2 * core::kMiB;
      Machine& machine =
          machines_.emplace_back(world_, model_, std::move(options),
                                 [this](const std::string& address, const std::shared_ptr<Pipe>& pipe) {
                                   return machines_[std::stoul(address)].Accept(pipe);
                                 });
      machine.Start();
      workers_.emplace_back(world_, model_, machine, jobs_, counts_);
    }
    for (const char* destination : {"Job@n0", "Job@n2", "Diverted@n2"}) AddCaller(destination);
    senders_.emplace_back(
        world_, model_, machines_[2], wire::kBrokerName, [this] { return NextEvent(); },
        [this](const wire::Id& /*id*/) { ++published_; });
    watcher_.emplace(world_, model_, machines_[0], "n2", counts_);
  }

  Report Run() {
    for (int i = 0; i < 25; ++i) world_.In(world_.Between(200, kFeedFaultTime), [this] { InjectFault(); });
    for (Millis time = 0; time < kFeedFaultTime; time += 500) world_.In(time, [this] { CheckSizes(); });
    world_.RunFor(kFeedFaultTime + 10'000);
    for (Machine& machine : machines_) machine.disk().CancelFailure();
    world_.RunFor(kFeedHealTime - 30'000);
    // A second reader gets the same replies, from another node.
    for (StreamJob& job : jobs_) {
      if (!small_streams_ && !small_disks_) Follow(job);
    }
    world_.RunFor(20'000);
    if (!std::ranges::all_of(readers_, &StreamFollower::has_ended) || jobs_.size() != 3 * kJobsPerDestination)
      model_.Violation("a stream has not ended");
    if (watcher_->last_seen() != published_) model_.Violation("the watcher has not seen the last event");
    world_.RunFor(kFeedRetention + 10'000);
    for (Machine& machine : machines_) {
      for (const std::string& problem : CheckDiskAtRest(machine.disk(), /*all_lapsed=*/true))
        model_.Violation(machine.name() + " " + problem);
    }
    return model_.report();
  }

 private:
  Machine& AnyMachine() { return machines_[world_.Between(0, 2)]; }
  void Follow(StreamJob& job) { readers_.emplace_back(world_, model_, AnyMachine(), job, counts_); }

  void AddCaller(const char* destination) {
    const auto own = std::make_shared<std::vector<size_t>>();
    const auto next = [this, own]() -> std::optional<wire::Message> {
      if (own->size() == kJobsPerDestination) return std::nullopt;
      own->push_back(jobs_.size());
      jobs_.push_back({.replies = static_cast<uint64_t>(world_.Between(0, 200)), .fails = world_.Chance(20)});
      return StreamCall(own->back());
    };
    senders_.emplace_back(world_, model_, machines_[0], destination, next, [this, own](const wire::Id& id) {
      StreamJob& job = jobs_[own->back()];
      job.id = id;
      world_.In(world_.Chance(50) ? 0 : world_.Between(0, 10'000), [this, &job] { Follow(job); });
    });
  }

  std::optional<wire::Message> NextEvent() const {
    if (world_.now() > kFeedFaultTime + 30'000) return std::nullopt;
    wire::Message event;
    event.set_topic("ticks.n2");
    event.set_payload(absl::StrCat(published_ + 1));
    return event;
  }

  void InjectFault() {
    Machine& machine = AnyMachine();
    Pipe* pipe = machine.AnyPipe();
    const int64_t fault = world_.Between(0, 7);
    if (fault == 0 && machine.is_up()) {
      machine.Crash();
      world_.In(world_.Between(1, 2000), [&machine] { machine.Start(); });
    }
    if (fault == 1 && pipe != nullptr) pipe->Cut();
    if (fault == 2 && pipe != nullptr) pipe->GoSilent();
    if (fault == 3) machine.disk().FailNextCommit();
    if (fault == 4) machine.StallDisk(world_.Between(1, 2000));
    if (fault == 5) workers_[world_.Between(0, 2)].Restart(world_.Chance(50));
    if (fault == 6 && !readers_.empty()) readers_[world_.Between(0, std::ssize(readers_) - 1)].Restart();
    if (fault == 7 && small_disks_) {
      machine.disk().LeaveFree(core::kMiB * world_.Between(3, 7) / 8);
      world_.In(world_.Between(1000, 5000), [&machine] { machine.disk().ReleaseForeignFiles(); });
    }
  }

  void CheckSizes() {
    const auto streams = records::Range::Under(records::Prefix(records::Kind::kReplyStream));
    for (Machine& machine : machines_) {
      const auto page = records::ReadValues(machine.disk(), streams).value();
      for (const auto& [key, value] : page.items) {
        storage::ReplyStream stream;
        stream.ParseFromString(value);
        const uint64_t kept = stream.bytes() - stream.dropped_bytes();
        const uint64_t limit = machine.settings().max_stream_bytes;
        counts_.waits_for_reader += kept >= limit ? 1 : 0;
        if (kept > limit + (limit / 3)) model_.Violation(absl::StrCat("a stream keeps ", kept, " bytes"));
      }
    }
  }

  World world_;
  Model model_{world_, /*narrate=*/false};
  FeedCounts& counts_;
  const bool small_streams_ = world_.Chance(50);
  const bool small_disks_ = world_.Chance(30);
  std::deque<StreamJob> jobs_;
  uint64_t published_ = 0;
  std::deque<Machine> machines_;
  std::deque<StreamWorker> workers_;
  std::deque<LaneSender> senders_;
  std::deque<StreamFollower> readers_;
  std::optional<EventWatcher> watcher_;
};

constexpr uint64_t kFeedSeeds = 40;

TEST(SimulatedFeedsTest, ReadersGetEachReplyOnceAndWatchersAreToldOfGaps) {
  FeedCounts counts;
  for (uint64_t seed = 0; seed < kFeedSeeds; ++seed)
    ASSERT_THAT(FeedScenario(seed, PlantedFault::kNone, counts).Run().violations, testing::IsEmpty()) << seed;
  EXPECT_GT(counts.replies, 10'000);
  EXPECT_GT(counts.resumed_attempts, 50);
  EXPECT_GT(counts.repeated_attempts, 50);
  EXPECT_GT(counts.failed_calls, 20);
  EXPECT_GT(counts.waits_for_reader, 100);
  EXPECT_GT(counts.events, 2000);
  EXPECT_GT(counts.gaps, 60);
}

// The test speaks for the node n1, which at first lists no features.
TEST(SimulatedFeedsTest, ACallWaitsForAnOldNodeToBeUpgradedAndLaterOnesAreRefused) {
  World world(1);
  Model model(world, /*narrate=*/false);
  Machine machine(
      world, model, {.settings = FeedNodeSettings(0, /*small_streams=*/false)},
      [](const std::string& /*address*/, const std::shared_ptr<Pipe>& /*pipe*/) { return false; });
  machine.Start();
  int accepted = 0;
  const auto call = [&]() -> std::optional<wire::Message> {
    return accepted < (world.now() < 3000 ? 1 : 2) ? std::optional(StreamCall(0)) : std::nullopt;
  };
  LaneSender sender(world, model, machine, "Job@n1", call, [&](const wire::Id& /*id*/) { ++accepted; });
  world.RunFor(1000);

  int shipments = 0;
  const auto pipe = std::make_shared<Pipe>(world);
  const Pipe::End link =
      pipe->Attach(0, {[&](const wire::Frame& frame) { shipments += frame.shipments_size(); }, [] {}});
  machine.Accept(pipe);
  wire::Frame hello;
  hello.mutable_link_hello()->set_protocol(1);
  hello.mutable_link_hello()->set_node("n1");
  hello.mutable_link_hello()->set_to("n0");
  hello.mutable_link_hello()->set_max_message_bytes(core::kMiB);
  link.Send(hello);
  wire::Profile profile;
  profile.add_links()->set_node("n0");
  profile.mutable_links(0)->set_up(true);
  const auto advertise = [&](uint64_t version) {
    wire::Frame frame;
    frame.add_adverts()->set_node("n1");
    frame.mutable_adverts(0)->set_version(version);
    frame.mutable_adverts(0)->set_content(profile.SerializeAsString());
    link.Send(frame);
    world.RunFor(2000);
  };
  advertise(1);
  LaneSender later(world, model, machine, "Job@n1", call, [&](const wire::Id& /*id*/) { ++accepted; });
  world.RunFor(2000);
  EXPECT_EQ(accepted, 1);
  EXPECT_EQ(shipments, 0);
  wire::ListFeatures(profile);
  advertise(2);
  EXPECT_EQ(accepted, 2);
  EXPECT_GT(shipments, 0);
}

TEST(SimulatedFeedsTest, AMissingFsyncIsCaught) {
  const auto is_caught = testing::Matches(testing::Contains(testing::HasSubstr("a reply that was read")));
  FeedCounts counts;
  uint64_t seed = 0;
  while (seed < kFeedSeeds &&
         !is_caught(FeedScenario(seed, PlantedFault::kSkipFsync, counts).Run().violations))
    ++seed;
  EXPECT_LT(seed, kFeedSeeds);
}

}  // namespace
}  // namespace waybill::simulation
