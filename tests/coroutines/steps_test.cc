// The commands that each kind of step gives, and what its await gives back.
#include <memory>
#include <stdexcept>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"
#include "tests/coroutines/engine_fixture.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

using StepsTest = EngineTest;
using waybill::test_support::TestJournal;

TEST_F(StepsTest, ACallDescendsFromTheStartAndHasOnlyItsOwnKey) {
  EXPECT_THAT(Start([](Workflow& flow, Job) { return CallDo(flow, "Stock"); }),
              ElementsAre("1 call flows.Work/Do at Stock"));
  const waybill::CallOptions& options = journal_.sends().at(0).options;
  EXPECT_EQ(options.key, "");
  EXPECT_EQ(options.correlation_id, "checkout-1");
  EXPECT_EQ(options.delivery, waybill::Delivery::kPersistent);
  EXPECT_EQ(journal_.outcome().waiting_for(), "call flows.Work/Do at Stock");
  Reply(1, "held");
  EXPECT_EQ(Ending(), "held");
}

TEST_F(StepsTest, ACallIsCancelledAtItsTimeout) {
  EXPECT_THAT(Start([](Workflow& flow, Job job) {
                const waybill::CallOptions options{.timeout = absl::Minutes(1)};
                return flow.Call("Stock", WorkMethods::kDo, job, options);
              }),
              ElementsAre("1 call flows.Work/Do at Stock", "2 timeout"));
  EXPECT_THAT(journal_.Finish(2), ElementsAre("4 the cancelling of step 1"));
  EXPECT_EQ(Ending(), "DEADLINE_EXCEEDED: call flows.Work/Do at Stock timed out after 1m");
}

TEST_F(StepsTest, AnInvalidCallGivesAnErrorAndAnInvalidSendHoldsTheRun) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    const absl::StatusOr<Job> called = co_await CallDo(flow, "no such name");
    EXPECT_TRUE(absl::IsInvalidArgument(called.status()));
    flow.Send("no such name", WorkMethods::kTell, job);
    co_return job;
  });
  EXPECT_TRUE(waybill::wire::IsHeld(journal_.failure()));
  EXPECT_THAT(Failure(), HasSubstr("at step 1: Send(): "));
}

TEST_F(StepsTest, NowIsTheTimeOfTheLastInputAndSleepCountsFromIt) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    const absl::Time start = flow.Now();
    EXPECT_EQ(co_await flow.Sleep(absl::Hours(1)), absl::OkStatus());
    co_return Text(absl::FormatDuration(flow.Now() - start));
  });
  EXPECT_EQ(journal_.entry(1).due_at_ms(), TestJournal::kStartMs + 3'600'000);
  journal_.Advance(absl::Minutes(61));
  journal_.Finish(1);
  EXPECT_EQ(Ending(), "1h1m");
}

TEST_F(StepsTest, RandomIsTheSameInAReplay) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    const uint64_t first = flow.Random();
    EXPECT_NE(flow.Random(), first);
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    co_return Text(absl::StrCat(first));
  });
  journal_.Evict();
  journal_.Finish(3);
  EXPECT_EQ(Ending(), journal_.entry(1).data());
}

TEST_F(StepsTest, SignalsWaitUntilTheyAreAwaited) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    std::string texts;
    for (int i = 0; i < 3; ++i) texts += (co_await flow.Signal(FlowsMethods::kNote, absl::Hours(1)))->text();
    co_return Text(texts);
  });
  EXPECT_THAT(Note("a"), IsEmpty());
  EXPECT_THAT(Note("b"), IsEmpty());
  EXPECT_THAT(journal_.Finish(1), ElementsAre("5 signal flows.Flows/Note", "6 signal flows.Flows/Note",
                                              "7 signal flows.Flows/Note", "8 timeout"));
  EXPECT_THAT(Note("c"), ElementsAre("10 the cancelling of step 8"));
  EXPECT_EQ(Ending(), "abc");
}

TEST_F(StepsTest, ASignalOfAnotherWorkflowHoldsTheRun) {
  Start([](Workflow& flow, Job) { return flow.Signal(FlowsMethods::kWake); });
  EXPECT_THAT(Failure(), HasSubstr("flows.Flows/Wake is no signal of flows.Flows/Main"));
}

TEST_F(StepsTest, AReplayDoesNotCallAFunction) {
  int calls = 0;
  Start([&](Workflow& flow, Job job) -> Task<Job> {
    const absl::StatusOr<std::string> charged = co_await flow.Run(
        "charge", [&](Step& step) { return absl::StrCat(++calls, " ", job.text(), " ", step.id()); },
        {.attempts = 3});
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    co_return Text(*charged);
  });
  EXPECT_EQ(journal_.entry(1).retry().attempts(), 3);
  journal_.CallFunction(1);
  journal_.Evict();
  journal_.Finish(3);
  EXPECT_EQ(Ending(), "1 input step-1");
  EXPECT_EQ(calls, 1);
}

Task<std::string> TwoCalls(Workflow& flow, const char* to) {
  const absl::StatusOr<Job> first = co_await CallDo(flow, to);
  if (!first.ok()) co_return first.status();
  const absl::StatusOr<Job> second = co_await CallDo(flow, to);
  if (!second.ok()) co_return second.status();
  co_return first->text() + second->text();
}

TEST_F(StepsTest, AllRunsTasksSideBySide) {
  EXPECT_THAT(
      Start([](Workflow& flow, Job) -> Task<Job> {
        auto [a, b, c] = co_await flow.All(TwoCalls(flow, "A"), CallDo(flow, "B"), TwoCalls(flow, "C"));
        co_return Text(absl::StrCat(*a, " ", b->text(), " ", c.status().message()));
      }),
      ElementsAre("1 call flows.Work/Do at A", "2 call flows.Work/Do at B", "3 call flows.Work/Do at C"));
  EXPECT_THAT(journal_.Finish(3, absl::NotFoundError("none")), IsEmpty());
  EXPECT_THAT(Reply(1, "a1"), ElementsAre("6 call flows.Work/Do at A"));
  Reply(6, "a2");
  Reply(2, "b");
  EXPECT_EQ(Ending(), "a1a2 b none");
}

TEST_F(StepsTest, EmptyGroupsEndAtOnce) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    const auto all = co_await flow.All(std::vector<Task<Job>>());
    EXPECT_THAT(all, IsEmpty());
    co_return (co_await flow.Any(std::vector<Task<Job>>())).second;
  });
  EXPECT_EQ(Ending(), "INVALID_ARGUMENT: Any() was given no task");
}

TEST_F(StepsTest, AnyDropsTheOthersAndTheyTakeNoSignal) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    const auto first = co_await flow.Any(flow.Signal(FlowsMethods::kNote), TwoCalls(flow, "A"),
                                         flow.Sleep(absl::Hours(1)), CallDo(flow, "B"));
    EXPECT_EQ(first.index(), 3U);
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    co_return co_await flow.Signal(FlowsMethods::kNote);
  });
  EXPECT_THAT(Reply(4, "b"),
              ElementsAre("6 the cancelling of step 2", "7 the cancelling of step 3", "8 sleep"));
  Note("kept");
  journal_.Finish(8);
  EXPECT_EQ(Ending(), "kept");
}

TEST_F(StepsTest, AnyStartsNothingAfterAMemberThatEndsAtOnce) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    std::vector<Task<Job>> tasks;
    tasks.push_back(flow.Signal(FlowsMethods::kNote));
    tasks.push_back(CallDo(flow, "A"));
    co_return (co_await flow.Any(std::move(tasks))).second;
  });
  Note("early");
  EXPECT_THAT(journal_.Finish(1), ElementsAre("4 signal flows.Flows/Note"));
  EXPECT_EQ(Ending(), "early");
}

TEST_F(StepsTest, AnErrorSendsTheUndosNewestFirstEachWithItsRequest) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Stock", WorkMethods::kUndo, JobOf("x"));
    flow.Undo("Stock", WorkMethods::kUndo, JobOf("y"));
    flow.Undo("Never", WorkMethods::kUndo, job);
    const auto held = co_await flow.All(CallDo(flow, "Stock", "y"), CallDo(flow, "Stock", "x"));
    flow.Undo("Mail", WorkMethods::kUndo, job);
    flow.Undo("Mail", WorkMethods::kTell, job);
    flow.Send("Mail", WorkMethods::kTell, job);
    co_return std::get<1>(held);
  });
  Reply(4, "held");
  journal_.Finish(5, absl::NotFoundError("sold out"));
  std::vector<std::string> sends;
  for (const waybill::Context::Sent& sent : journal_.sends()) {
    sends.push_back(absl::StrCat(sent.to.ToString(), " ", sent.options.key, sent.undoable ? " undoable" : "",
                                 sent.undoes ? absl::StrCat(" undoes ", sent.undoes->id.number()) : ""));
  }
  EXPECT_THAT(sends, ElementsAre("Mail order-1 undoable", "Mail order-1 undoes 10", "Mail order-1 undoes 10",
                                 "Never order-1", "Stock y undoes 4", "Stock x undoes 5"));
  EXPECT_EQ(Ending(), "NOT_FOUND: sold out");
}

TEST_F(StepsTest, SuccessSendsNoUndo) {
  EXPECT_THAT(
      Start([](Workflow& flow, Job job) -> Task<Job> {
        flow.Undo("Stock", WorkMethods::kUndo, job);
        flow.Publish("jobs.done", job);
        flow.SetStatus("done with " + flow.key());
        co_return job;
      }),
      ElementsAre("1 undo flows.Work/Undo at Stock", "2 publish waybill.event/flows.Job on jobs.done"));
  EXPECT_EQ(journal_.outcome().status(), "done with order-1");
}

Task<> Throw() {
  throw std::runtime_error("a bug");
  co_return absl::OkStatus();
}

TEST_F(StepsTest, AnExceptionFailsTheTurnAndUndoesNothing) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Stock", WorkMethods::kUndo, job);
    co_return co_await Throw();
  });
  EXPECT_EQ(journal_.failure(), absl::UnknownError("the workflow threw: a bug"));
}

TEST_F(StepsTest, ATaskCanBeAwaitedOnce) {
  Start([](Workflow& flow, Job) -> Task<Job> {
    Task<Job> call = CallDo(flow, "Stock");
    (co_await call).IgnoreError();
    co_return co_await call;
  });
  Reply(1, "held");
  EXPECT_THAT(Failure(), HasSubstr("only once"));
}

TEST_F(StepsTest, DestructorsOfDroppedAndEvictedCoroutinesGiveNoCommand) {
  int destroyed = 0;
  const auto guarded = [&](Workflow& flow) -> Task<> {
    const std::shared_ptr<void> guard(nullptr, [&](void*) {
      ++destroyed;
      flow.Send("Mail", WorkMethods::kTell, Job());
    });
    co_return co_await flow.Sleep(absl::Hours(2));
  };
  Start([&](Workflow& flow, Job job) -> Task<Job> {
    const auto first = co_await flow.Any(guarded(flow), flow.Sleep(absl::Hours(1)));
    EXPECT_EQ(first.index(), 1U);
    co_return job;
  });
  destroyed = 0;
  journal_.Evict();
  EXPECT_EQ(destroyed, 1);
  EXPECT_THAT(journal_.Finish(2), ElementsAre("4 the cancelling of step 1"));
  EXPECT_EQ(destroyed, 3);
}

TEST_F(StepsTest, NoCoroutineGoesOnWhileAFunctionRuns) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    const auto first =
        co_await flow.Any(flow.Run("slow", [&](Step&) { return job; }), flow.Signal(FlowsMethods::kStop));
    co_return Text(absl::StrCat(first.index()));
  });
  journal_.run().BeginFunction();
  Note("needs no coroutine");
  EXPECT_EQ(journal_.failure(), absl::OkStatus());
  journal_.Signal(FlowsMethods::kStop.name, Job());
  EXPECT_THAT(Failure(), HasSubstr("a step's function is using the coroutine"));
  journal_.Signal(FlowsMethods::kStop.name, Job());
  EXPECT_EQ(Ending(), "1");
}

TEST_F(StepsTest, TooManySendsInOneTurnHoldTheRun) {
  Start([](Workflow& flow, Job job) -> Task<Job> {
    for (int i = 0; i <= 10'000; ++i) flow.Send("Mail", WorkMethods::kTell, job);
    co_return job;
  });
  EXPECT_THAT(Failure(), HasSubstr("at most 10000 messages"));
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
