// New code for runs that have begun: mismatches, Changed() and Restart().
#include "rpc/wire/status.h"
#include "tests/coroutines/engine_fixture.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

using VersionsTest = EngineTest;

Task<Job> StockThenShip(Workflow& flow, Job job) {
  flow.Undo("Stock", WorkMethods::kUndo, job);
  (co_await CallDo(flow, "Stock")).IgnoreError();
  co_return co_await CallDo(flow, "Ship");
}

Task<Job> WithOptionalCheck(Workflow& flow, Job job) {
  if (flow.Changed("check")) (co_await CallDo(flow, "Check")).IgnoreError();
  const absl::StatusOr<Job> shipped = co_await StockThenShip(flow, job);
  co_return Text(flow.Changed("check") ? "checked" : "unchecked");
}

Task<Job> WithCheck(Workflow& flow, Job job) {
  flow.RetireChange("check");
  (co_await CallDo(flow, "Check")).IgnoreError();
  co_return co_await StockThenShip(flow, job);
}

TEST_F(VersionsTest, AMismatchNamesTheStepAndTheOldCodeGoesOn) {
  Start(StockThenShip);
  Reply(2, "held");
  Deploy([](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Stock", WorkMethods::kUndo, job);
    (co_await CallDo(flow, "Stock")).IgnoreError();
    co_return co_await flow.Run("ship", [&](Step&) { return job; });
  });
  Reply(4, "shipped");
  EXPECT_TRUE(waybill::wire::IsHeld(journal_.failure()));
  EXPECT_EQ(
      Failure(),
      "the code does not match the journal at step 4: the journal has call flows.Work/Do at Ship, but the "
      "code has run \"ship\"");
  Deploy(StockThenShip);
  Reply(4, "shipped");
  EXPECT_EQ(Ending(), "shipped");
}

TEST_F(VersionsTest, CodeThatReturnsEarlyOrAddsAStepIsAMismatch) {
  Start([](Workflow& flow, Job) { return CallDo(flow, "Stock"); });
  Deploy([](Workflow&, Job) -> Task<Job> { co_return absl::NotFoundError("gone"); });
  Reply(1, "held");
  EXPECT_THAT(Failure(),
              HasSubstr("step 1: the journal has call flows.Work/Do at Stock, but the code has returned"));
  Deploy([](Workflow& flow, Job) -> Task<Job> {
    co_return std::get<0>(co_await flow.All(CallDo(flow, "Stock"), flow.Sleep(absl::Hours(1))));
  });
  Reply(1, "held");
  EXPECT_THAT(Failure(), HasSubstr("step 2: the journal has no step here, but the code has sleep"));
}

TEST_F(VersionsTest, PayloadsAndStatusesMayChange) {
  Start([](Workflow& flow, Job) { return CallDo(flow, "Stock", "old key"); });
  Deploy([](Workflow& flow, Job) {
    flow.SetStatus("reserving");
    return CallDo(flow, "Stock", "new key");
  });
  Reply(1, "held");
  EXPECT_EQ(Ending(), "held");
}

TEST_F(VersionsTest, ChangedStaysFalseInARunThatHasPassedIt) {
  Start(StockThenShip);
  Deploy(WithOptionalCheck);
  Reply(2, "held");
  Reply(4, "shipped");
  EXPECT_EQ(Ending(), "unchecked");
}

TEST_F(VersionsTest, ChangedIsTrueInANewRunWhichOldCodeCannotTake) {
  EXPECT_THAT(Start(WithOptionalCheck),
              ElementsAre("1 marker \"changed check\"", "2 call flows.Work/Do at Check"));
  Deploy(StockThenShip);
  Reply(2, "fine");
  EXPECT_THAT(Failure(), HasSubstr("step 1: the journal has marker \"changed check\""));
  Deploy(WithCheck);
  Reply(2, "fine");
  Reply(5, "held");
  Reply(7, "shipped");
  EXPECT_EQ(Ending(), "shipped");
}

TEST_F(VersionsTest, ARetiredChangeLeavesNoMarker) {
  EXPECT_THAT(Start(WithCheck), ElementsAre("1 call flows.Work/Do at Check"));
}

TEST_F(VersionsTest, RestartKeepsTheSignalsInOrderAndSendsNoUndo) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Stock", WorkMethods::kUndo, job);
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    co_return flow.Restart(Text("again"));
  });
  journal_.Signal(FlowsMethods::kStop.name, Job());
  Note("second");
  EXPECT_THAT(journal_.Finish(2), IsEmpty());
  const auto& restart = journal_.outcome().restart();
  EXPECT_EQ(restart.input(), Text("again").SerializeAsString());
  ASSERT_EQ(restart.signals_size(), 2);
  EXPECT_EQ(restart.signals(0).method(), "flows.Flows/Stop");
  EXPECT_EQ(restart.signals(1).payload(), Text("second").SerializeAsString());
}

TEST_F(VersionsTest, RestartWithAnotherTypeHoldsTheRun) {
  Start([](Workflow& flow, Job) -> Task<Job> { co_return flow.Restart(google::protobuf::Empty()); });
  EXPECT_THAT(Failure(), HasSubstr("Restart(): the workflow takes a flows.Job, not a google.protobuf.Empty"));
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
