// Crashes one run at each of its turns and steps, and expects the same end every time.
#include <atomic>
#include <memory>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/coroutines/host_fixture.h"
#include "tests/support/eventually.h"
#include "tests/support/relay.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

using waybill::test_support::Eventually;
using waybill::test_support::Relay;

// Cuts an instance off when its code first comes to one point. So the work before that point is done, and
// its outcome never reaches the broker.
class CrashPoint {
 public:
  CrashPoint(int point, Relay& relay) : point_(point), relay_(relay) {}

  void Pass(int point) {
    if (point != point_ || passes_++ > 0) return;
    relay_.SetRefusing(true);
    relay_.Cut();
    crashed_ = true;
  }
  int passes() const { return passes_; }
  // True once, after the crash.
  bool TakeCrash() { return crashed_.exchange(false); }

 private:
  const int point_;
  Relay& relay_;
  std::atomic<int> passes_ = 0;
  std::atomic<bool> crashed_ = false;
};

constexpr int kCrashPoints = 11;

// It has a step of every kind, and fails in the end, so that it also sends its undo.
Task<Job> Crashing(Workflow& flow, Job job, CrashPoint* crash, Record* charges) {
  flow.Undo("Work", WorkMethods::kUndo, job);
  const uint64_t random = flow.Random();
  flow.Send("Work", WorkMethods::kTell, Text(absl::StrCat(random)));
  crash->Pass(0);
  const absl::StatusOr<Job> held = co_await flow.Call("Work", WorkMethods::kDo, job);
  crash->Pass(1);
  const absl::StatusOr<Job> note = co_await flow.Signal(FlowsMethods::kNote, absl::Hours(48));
  crash->Pass(2);
  const absl::StatusOr<std::string> charge = co_await flow.Run("charge", [&](Step& step) {
    charges->Add(step.id());
    crash->Pass(3);
    return step.id();
  });
  crash->Pass(4);
  const absl::Status slept = co_await flow.Sleep(absl::Minutes(5));
  crash->Pass(5);
  const auto label = [&](Step&) {
    crash->Pass(6);
    return Text("label");
  };
  auto [child, labelled] =
      co_await flow.All(flow.Call("Flows", FlowsMethods::kChild, job), flow.Run("label", label));
  crash->Pass(8);
  const auto first = co_await flow.Any(flow.Signal(FlowsMethods::kStop), flow.Sleep(absl::Hours(1)));
  crash->Pass(9);
  const absl::StatusOr<Job> refused = co_await flow.Call("Work", WorkMethods::kDo, Text("bad"));
  crash->Pass(10);
  co_return absl::NotFoundError(absl::StrCat(held.value().text(), ", ", note.value().text(), ", ",
                                             slept.ToString(), ", ", child.value().text(), ", ",
                                             labelled.value().text(), ", ", first.index(), ", ",
                                             refused.status().message(), ", ", random, ", ", charge.value()));
}

// What follows the crash.
enum class Recovery : uint8_t { kSameInstance, kNewInstanceAndBroker };

class CrashTest : public ::testing::TestWithParam<std::tuple<int, Recovery>>, protected Deployment {
 protected:
  void SetUp() override {
    flows.main = [this](Workflow& flow, Job job) {
      return Crashing(flow, std::move(job), &crash_, &charges_);
    };
    flows.child = [this](Workflow& flow, Job) -> Task<Job> {
      (co_await flow.Sleep(absl::Minutes(1))).IgnoreError();
      crash_.Pass(7);
      co_return Text("child");
    };
    instance = std::make_unique<waybill::ServiceApplication>(
        "Flows", waybill::ClientOptions{.broker = relay_.address()});
    ASSERT_EQ(instance->Add(flows).Start(), absl::OkStatus());
  }
  void TearDown() override { instance = nullptr; }

  void Recover() {
    if (std::get<Recovery>(GetParam()) == Recovery::kSameInstance) return relay_.SetRefusing(false);
    instance->Shutdown(absl::ZeroDuration()).IgnoreError();
    broker.Settle();
    broker.Restart();
    instance = AddInstance(flows);
  }

  bool HasEnded() {
    if (crash_.TakeCrash()) Recover();
    if (instance->client().connected() && work_application.client().connected())
      broker.Advance(absl::Minutes(10));
    return Report("a").state() == waybill::wire::RunReport::FAILED;
  }

  Relay relay_{broker.address()};
  CrashPoint crash_{std::get<int>(GetParam()), relay_};
  Record charges_;
};

TEST_P(CrashTest, TheRunEndsAsWithoutIt) {
  ASSERT_EQ(proxy.Note(JobOf("a", "approved")), absl::OkStatus());
  const waybill::Call<Job> run = Start("a", "apples");
  ASSERT_TRUE(Eventually([this] { return HasEnded(); }));
  ASSERT_TRUE(Eventually([this] { return work.record.lines().size() >= 4; }));
  broker.Settle();
  EXPECT_GE(crash_.passes(), 2);

  const std::vector<std::string> handled = work.record.lines();
  ASSERT_THAT(handled, ElementsAre(::testing::StartsWith("tell "), "do apples", "do bad", "undo apples"));
  const std::vector<std::string> charges = charges_.lines();
  ASSERT_THAT(charges, ::testing::Not(::testing::IsEmpty()));
  EXPECT_THAT(charges, ::testing::Each(charges.front()));
  EXPECT_EQ(TextOf(run), absl::StrCat("did apples, approved, OK, child, label, 1, a bad job, ",
                                      handled.front().substr(std::size("tell")), ", ", charges.front()));
}

INSTANTIATE_TEST_SUITE_P(AtEveryStep, CrashTest,
                         ::testing::Combine(::testing::Range(0, kCrashPoints),
                                            ::testing::Values(Recovery::kSameInstance,
                                                              Recovery::kNewInstanceAndBroker)));

// Each branch draws a number, has a function and a call repeat it, and waits for a signal. A turn
// that ran on a stale copy of the run would report another number than the one that was sent.
Task<uint64_t> Branch(Workflow& flow) {
  const uint64_t number = flow.Random();
  const absl::StatusOr<std::string> repeated =
      co_await flow.Run("repeat", [&](Step&) { return absl::StrCat(number); });
  const absl::StatusOr<Job> done = co_await flow.Call("Work", WorkMethods::kDo, Text(repeated.value()));
  if (done.value().text() != absl::StrCat("did ", number)) co_return absl::DataLossError("another number");
  const absl::StatusOr<Job> note = co_await flow.Signal(FlowsMethods::kNote);
  if (!note.ok()) co_return note.status();
  co_return number;
}

Task<Job> ThreeBranches(Workflow& flow, Job job) {
  auto [a, b, c] = co_await flow.All(Branch(flow), Branch(flow), Branch(flow));
  for (const absl::StatusOr<uint64_t>& number : {a, b, c}) {
    if (!number.ok()) co_return number.status();
  }
  co_return co_await flow.Run("end",
                              [&](Step&) { return JobOf(job.id(), absl::StrCat(*a, " ", *b, " ", *c)); });
}

TEST(ManyInstancesTest, EachCallIsSentOnceWhileRunsMoveBetweenThem) {
  constexpr int kRuns = 40;
  Deployment deployment;
  Relay relay(deployment.broker.address());
  deployment.Deploy(ThreeBranches, {.concurrency = 3, .workflow_cache_bytes = 64 << 10});
  const auto uncached =
      deployment.AddInstance(deployment.flows, {.concurrency = 2, .workflow_cache_bytes = 0});
  waybill::ServiceApplication unsteady("Flows", {.broker = relay.address(), .concurrency = 3});
  ASSERT_EQ(unsteady.Add(deployment.flows).Start(), absl::OkStatus());

  std::vector<waybill::Call<Job>> runs;
  for (int i = 0; i < kRuns; ++i) {
    runs.push_back(deployment.Start(absl::StrCat(i)));
    for (int note = 0; note < 3; ++note)
      ASSERT_EQ(deployment.proxy.Note(JobOf(absl::StrCat(i))), absl::OkStatus());
    if (i % 10 == 5) relay.Cut();
  }
  deployment.broker.Advance(absl::Hours(1));

  std::vector<std::string> expected;
  for (const waybill::Call<Job>& run : runs) {
    for (const absl::string_view number : absl::StrSplit(TextOf(run), ' '))
      expected.push_back(absl::StrCat("do ", number));
  }
  EXPECT_EQ(expected.size(), 3U * kRuns);
  EXPECT_THAT(deployment.work.record.lines(), ::testing::UnorderedElementsAreArray(expected));
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
