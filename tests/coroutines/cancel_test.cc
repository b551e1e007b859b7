// What a cancel does to a run's awaits.
#include "tests/coroutines/engine_fixture.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

using CancelTest = EngineTest;

Task<Job> ChargeThenShip(Workflow& flow, Job job) {
  const absl::StatusOr<Job> charged = co_await flow.Run("charge", [&](Step&) { return job; });
  if (charged.ok()) flow.Undo("Bank", WorkMethods::kUndo, job);
  co_return co_await CallDo(flow, charged.ok() ? "Ship" : "Cleanup");
}

TEST_F(CancelTest, EveryOpenAwaitEndsAndLaterOnesWork) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    EXPECT_FALSE(flow.cancelled());
    auto [called, signal] =
        co_await flow.All(CallDo(flow, "Stock"), flow.Signal(FlowsMethods::kNote, absl::Hours(1)));
    EXPECT_TRUE(flow.cancelled());
    EXPECT_EQ(called.status(), signal.status());
    const absl::StatusOr<Job> cleaned = co_await CallDo(flow, "Cleanup");
    co_return cleaned.ok() ? called : cleaned;
  });
  EXPECT_THAT(journal_.Cancel(), ElementsAre("5 the cancelling of step 1", "6 the cancelling of step 3",
                                             "7 call flows.Work/Do at Cleanup"));
  Reply(7, "clean");
  EXPECT_EQ(Ending(), "CANCELLED: no longer wanted");
}

TEST_F(CancelTest, AStartedRunGivesItsResultAndTheNextAwaitIsCancelled) {
  Start(ChargeThenShip);
  EXPECT_THAT(journal_.Cancel(), ElementsAre("3 the cancelling of step 1"));
  EXPECT_TRUE(journal_.entry(3).keep_open());
  EXPECT_THAT(journal_.CallFunction(1),
              ElementsAre("5 undo flows.Work/Undo at Bank", "6 send flows.Work/Undo to Bank"));
  EXPECT_EQ(Ending(), "CANCELLED: no longer wanted");
}

TEST_F(CancelTest, ARunThatTheCancelStopsUsesItUp) {
  Start(ChargeThenShip);
  journal_.Cancel();
  EXPECT_THAT(journal_.Finish(1, absl::CancelledError("")), ElementsAre("5 call flows.Work/Do at Cleanup"));
}

TEST_F(CancelTest, OtherStepsWaitForAStartedRun) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    auto [shipped, slept] = co_await flow.All(ChargeThenShip(flow, job), flow.Sleep(absl::Hours(1)));
    EXPECT_EQ(shipped.status(), slept);
    co_return slept;
  });
  EXPECT_THAT(journal_.Cancel(), ElementsAre("4 the cancelling of step 1"));
  EXPECT_THAT(journal_.CallFunction(1),
              ElementsAre("6 undo flows.Work/Undo at Bank", "7 the cancelling of step 2",
                          "8 send flows.Work/Undo to Bank"));
}

TEST_F(CancelTest, AnyGivesItOnce) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    const auto first = co_await flow.Any(CallDo(flow, "A"), CallDo(flow, "B"));
    co_return std::get<0>(first);
  });
  EXPECT_THAT(journal_.Cancel(), ElementsAre("4 the cancelling of step 1", "5 the cancelling of step 2"));
  EXPECT_EQ(Ending(), "CANCELLED: no longer wanted");
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
