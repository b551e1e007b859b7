// Direct streaming calls on random networks, through crashes, lost connections and partitions.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"
#include "tests/simulation/cluster.h"
#include "tests/simulation/stream_ends.h"

namespace waybill::simulation {
namespace {

class StreamScenario {
 public:
  explicit StreamScenario(uint64_t seed) : world_(seed) {
    for (Cluster::Site& site : cluster_.sites()) {
      DeclareStreams(site.machine);
      callers_.emplace_back(world_, model_, site.machine);
      for (int64_t count = world_.Between(1, 2); count > 0; --count)
        handlers_.emplace_back(world_, model_, site.machine, plans_);
    }
  }

  // Returns the broken promises.
  std::vector<std::string> Run() {
    world_.RunFor(2000);
    RunWithFaults();
    RunBesideAStoppedReader();
    for (const StreamPlan& plan : plans_) {
      if (!plan.end) model_.Violation(absl::StrCat("stream ", plan.index, " never ended"));
    }
    if (std::ranges::any_of(handlers_, [](const StreamHandler& one) { return one.open_streams() > 0; }))
      model_.Violation("a handler was never told that its stream had ended");
    return model_.report().violations;
  }

  const std::deque<StreamPlan>& plans() const { return plans_; }

 private:
  static constexpr Millis kFaultTime = 6000;
  // The longest that a silent connection goes unnoticed, and then time for links to return.
  static constexpr Millis kRecovery = 45'000;
  static constexpr size_t kLargeItemBytes = 70'000;

  void DeclareStreams(Machine& machine) {
    const char* caller = StreamCaller::kName;
    const char* handler = StreamHandler::kName;
    core::Settings settings = machine.settings();
    admin::ApplicationSettings& application = settings.applications.emplace_back();
    application.set_name(handler);
    if (world_.Chance(25)) application.set_max_running(3);
    if (options_.accounts) {
      settings.accounts.push_back({.name = caller, .token = caller, .call = {"*"}});
      settings.accounts.push_back({.name = handler, .token = handler, .receive = {handler}});
    }
    machine.Reload(std::move(settings));
  }

  template <typename Container>
  auto& AnyOf(Container& all) {
    return all[world_.Between(0, std::ssize(all) - 1)];
  }

  StreamPlan& NewPlan() {
    StreamPlan& plan = plans_.emplace_back(StreamPlan{.index = plans_.size()});
    plan.node = cluster_.AnySite().machine.name();
    plan.streaming = static_cast<wire::Streaming>(world_.Between(1, 3));
    plan.requests = wire::StreamsRequests(plan.streaming) ? world_.Between(0, 20) : 0;
    plan.replies = wire::StreamsReplies(plan.streaming) ? world_.Between(0, 20) : 0;
    plan.item_bytes = world_.Chance(25) ? kLargeItemBytes : 16;
    plan.timeout = wire::kMaxSpanMs;
    return plan;
  }

  void StartAnyStream() {
    StreamPlan& plan = NewPlan();
    if (world_.Chance(15)) plan.timeout = world_.Between(1, 400);
    if (world_.Chance(15)) plan.key = "key";
    if (world_.Chance(50)) plan.reads_from = world_.now() + world_.Between(0, 1000);
    StreamCaller& caller = AnyOf(callers_);
    caller.Start(plan);
    if (world_.Chance(15)) world_.In(world_.Between(0, 300), [&] { caller.Cancel(plan); });
  }

  void InjectFault() {
    Cluster::Site& site = cluster_.AnySite();
    Machine& machine = site.machine;
    const int64_t fault = world_.Between(0, 7);
    Pipe* pipe = machine.AnyPipe();
    if (fault == 0) {
      machine.Crash();
      world_.In(world_.Between(1, 500), [&machine] { machine.Start(); });
    }
    if (fault == 1 && pipe != nullptr) pipe->Cut();
    if (fault == 2 && pipe != nullptr) pipe->GoSilent();
    if (fault == 3) AnyOf(handlers_).Restart(/*silently=*/world_.Chance(30));
    if (fault == 4) AnyOf(callers_).Restart(/*silently=*/world_.Chance(30));
    if (fault == 5) cluster_.Partition();
    if (fault == 6) cluster_.Reconfigure(site);
    if (fault == 7) machine.StallDisk(world_.Between(1, 500));
  }

  void RunWithFaults() {
    for (int i = 0; i < 40; ++i) world_.In(world_.Between(0, kFaultTime), [this] { StartAnyStream(); });
    for (int i = 0; i < 12; ++i) world_.In(world_.Between(0, kFaultTime), [this] { InjectFault(); });
    world_.RunFor(kFaultTime + kRecovery);
  }

  // The healthy streams take the same connections as the stopped one.
  void RunBesideAStoppedReader() {
    StreamCaller& caller = AnyOf(callers_);
    StreamPlan& stopped = NewPlan();
    stopped.streaming = wire::TWO_WAY_STREAMING;
    stopped.requests = stopped.replies = 1000;
    stopped.item_bytes = kLargeItemBytes;
    stopped.reads_from = core::kNever;
    caller.Start(stopped);
    world_.RunFor(2000);
    for (int i = 0; i < 3; ++i) {
      StreamPlan& healthy = NewPlan();
      healthy.node = stopped.node;
      caller.Start(healthy);
      world_.RunFor(4000);
      if (healthy.end != absl::StatusCode::kOk)
        model_.Violation("a stream failed in a healthy network: " + healthy.error);
    }
    if (stopped.end || !stopped.filled_a_window) model_.Violation("the stopped stream does not wait");
    caller.Cancel(stopped);
    world_.RunFor(2000);
  }

  World world_;
  Model model_{world_, /*narrate=*/false};
  const RunOptions options_{world_};
  Cluster cluster_{world_, model_, options_, PlantedFault::kNone};
  std::deque<StreamPlan> plans_;
  std::deque<StreamCaller> callers_;
  std::deque<StreamHandler> handlers_;
};

TEST(SimulatedStreamsTest, EachIsCompleteOrEndsWithAnError) {
  using enum absl::StatusCode;
  std::map<absl::StatusCode, int> ends_after_start;
  int full_windows = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    StreamScenario scenario(seed);
    ASSERT_THAT(scenario.Run(), testing::IsEmpty()) << "seed " << seed;
    for (const StreamPlan& plan : scenario.plans()) {
      if (plan.handler_starts > 0) ++ends_after_start[*plan.end];
      full_windows += plan.filled_a_window ? 1 : 0;
    }
  }
  // A run in which nothing happens keeps every promise too.
  EXPECT_GT(ends_after_start[kOk], 500);
  EXPECT_GT(ends_after_start[kUnavailable], 100);
  EXPECT_GT(ends_after_start[kCancelled], 100);
  EXPECT_GT(ends_after_start[kDeadlineExceeded], 50);
  EXPECT_GT(full_windows, 100);
}

}  // namespace
}  // namespace waybill::simulation
