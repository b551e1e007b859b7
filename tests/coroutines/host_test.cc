// Workflows in a ServiceApplication, with a real broker.
#include <atomic>
#include <future>
#include <memory>
#include <stdexcept>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/coroutines/host_fixture.h"
#include "tests/support/eventually.h"
#include "waybill/errors.h"
#include "waybill/interceptor.h"
#include "waybill/saga.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

using waybill::test_support::Eventually;
using waybill::wire::RunChange;
using waybill::wire::RunReport;

class HostTest : public ::testing::Test, protected Deployment {
 protected:
  void Approve(const std::string& key) { EXPECT_EQ(proxy.Note(JobOf(key, "approved")), absl::OkStatus()); }
  void Change(const std::string& key, RunChange::Action action) {
    RunChange change;
    change.set_application("Flows");
    change.set_action(action);
    change.add_runs()->set_key(key);
    change.mutable_runs(0)->set_method("Main");
    EXPECT_EQ(broker.admin().ChangeRuns(change).status(), absl::OkStatus());
  }
};

TEST_F(HostTest, TwoDaysPassOnTheTestBrokersClock) {
  Deploy(Ship);
  const waybill::Call<Job> approved = Start("a", "apples");
  const waybill::Call<Job> forgotten = Start("b", "bread");
  broker.Advance(absl::Hours(47));
  EXPECT_EQ(Report("a").status(), "waiting for approval");
  EXPECT_EQ(Report("a").waiting_for(), "signal flows.Flows/Note");
  Approve("a");
  broker.Advance(absl::Hours(1));
  EXPECT_EQ(TextOf(approved), "did apples, approved");
  EXPECT_EQ(TextOf(forgotten), "signal flows.Flows/Note timed out after 48h");
  EXPECT_THAT(work.record.lines(), ElementsAre("do apples", "do bread", "undo bread"));
}

TEST_F(HostTest, AFunctionIsRetriedWithTheSameIdUntilItsAttemptsAreUsedUp) {
  Record ids;
  Deploy([&](Workflow& flow, Job job) -> Task<Job> {
    const auto attempt = [&](Step& step) -> absl::StatusOr<Job> {
      ids.Add(step.id());
      if (step.attempt() < 3) return absl::UnavailableError(absl::StrCat("down ", step.attempt()));
      return job;
    };
    const absl::StatusOr<Job> patient = co_await flow.Run("patient", attempt);
    EXPECT_EQ(patient.status(), absl::OkStatus());
    co_return co_await flow.Run("impatient", attempt, {.attempts = 2});
  });
  const waybill::Call<Job> run = Start("a");
  broker.Advance(absl::Minutes(1));
  EXPECT_THAT(TextOf(run), HasSubstr("down 2"));
  const std::vector<std::string> seen = ids.lines();
  ASSERT_EQ(seen.size(), 5U);
  EXPECT_THAT(seen, ElementsAre(seen[0], seen[0], seen[0], seen[3], seen[3]));
  EXPECT_NE(seen[0], seen[3]);
}

TEST_F(HostTest, AWarmRunIsNeverReplayed) {
  std::atomic<int> starts = 0;
  Deploy([&](Workflow& flow, Job job) -> Task<Job> {
    ++starts;
    for (int i = 0; i < 20; ++i) {
      (co_await flow.Run("step", [&](Step&) { return job; })).IgnoreError();
      (co_await flow.Call("Work", WorkMethods::kDo, job)).IgnoreError();
    }
    co_return Text("done");
  });
  EXPECT_EQ(TextOf(Start("a")), "done");
  EXPECT_EQ(starts, 1);
}

TEST_F(HostTest, TheCacheKeepsFewOfManySleepingRuns) {
  const auto alive = std::make_shared<int>();
  Deploy(
      [&](Workflow& flow, Job job) -> Task<Job> {
        const std::shared_ptr<int> counted = alive;  // NOLINT(performance-unnecessary-copy-initialization)
        (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
        co_return job;
      },
      {.workflow_cache_bytes = 32 << 10});
  std::vector<waybill::Call<Job>> runs;
  runs.reserve(50);
  for (int i = 0; i < 50; ++i) runs.push_back(Start(absl::StrCat(i), "woke"));
  broker.Settle();
  EXPECT_THAT(alive.use_count() - 1, ::testing::AllOf(::testing::Gt(0), ::testing::Le(8)));
  broker.Advance(absl::Hours(1));
  for (const waybill::Call<Job>& run : runs) EXPECT_EQ(TextOf(run), "woke");
  EXPECT_EQ(alive.use_count(), 1);
}

TEST_F(HostTest, FunctionsThatAreAwaitedTogetherRunAtTheSameTime) {
  std::atomic<int> running = 0;
  const auto branch = [&](Workflow& flow) -> Task<Job> {
    const absl::Status met = co_await flow.Run("meet", [&](Step&) {
      ++running;
      return Eventually([&] { return running >= 3; }) ? absl::OkStatus() : absl::NotFoundError("alone");
    });
    if (!met.ok()) co_return met;
    co_return co_await flow.Run("then", [](Step&) { return Text("met "); });
  };
  Deploy(
      [&](Workflow& flow, Job) -> Task<Job> {
        auto [a, b, c] = co_await flow.All(branch(flow), branch(flow), branch(flow));
        co_return Text(a.value().text() + b.value().text() + c.value().text());
      },
      {.concurrency = 4});
  EXPECT_EQ(TextOf(Start("a")), "met met met ");
  EXPECT_EQ(running, 3);
}

TEST_F(HostTest, ARunningFunctionBlocksNoSignalAndKeepsItsVariables) {
  std::promise<void> entered;
  std::promise<std::string> seen_afterwards;
  Deploy(
      [&](Workflow& flow, Job job) -> Task<Job> {
        const auto slow = [&](Step& step) {
          entered.set_value();
          const bool told = Eventually([&] { return step.cancelled(); });
          seen_afterwards.set_value(told ? job.text() : "it was not told");
          return absl::OkStatus();
        };
        const auto first = co_await flow.Any(flow.Run("slow", slow), flow.Signal(FlowsMethods::kStop));
        job.set_text(absl::StrCat("winner ", first.index()));
        co_return job;
      },
      {.concurrency = 2});
  const waybill::Call<Job> run = Start("a", "as it was");
  entered.get_future().wait();
  EXPECT_EQ(proxy.Stop(JobOf("a")), absl::OkStatus());
  EXPECT_EQ(TextOf(run), "winner 1");
  EXPECT_EQ(seen_afterwards.get_future().get(), "as it was");
  broker.Settle();
}

TEST_F(HostTest, AFunctionThatActsThroughTheWorkflowHoldsTheRun) {
  Deploy([](Workflow& flow, Job job) -> Task<Job> {
    co_return co_await flow.Run("wrong", [&](Step&) {
      flow.Send("Work", WorkMethods::kTell, job);
      return job;
    });
  });
  Start("a");
  EXPECT_EQ(Report("a").state(), RunReport::HELD);
  EXPECT_THAT(Report("a").error().message(), HasSubstr("at step 1: the function of a Run() must not act"));
  EXPECT_THAT(work.record.lines(), ElementsAre());
}

TEST_F(HostTest, ACancelReachesAChildAndBothUndo) {
  flows.child = [](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Work", WorkMethods::kUndo, Text("child"));
    const absl::StatusOr<Job> woken = co_await flow.Signal(FlowsMethods::kWake);
    co_return woken.ok() ? job : woken;
  };
  Deploy([](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Work", WorkMethods::kUndo, Text("parent"));
    co_return co_await flow.Call("Flows", FlowsMethods::kChild, job);
  });
  const waybill::Call<Job> woken = Start("a", "woken");
  const waybill::Call<Job> cancelled = Start("b");
  broker.Settle();
  EXPECT_EQ(proxy.Wake(JobOf("a")), absl::OkStatus());
  EXPECT_EQ(TextOf(woken), "woken");
  Change("b", RunChange::CANCEL);
  EXPECT_TRUE(absl::IsCancelled(cancelled.Result().status()));
  EXPECT_EQ(Report("b", "Child").state(), RunReport::CANCELLED);
  EXPECT_THAT(work.record.lines(), ::testing::UnorderedElementsAre("undo parent", "undo child"));
}

TEST_F(HostTest, TheCallerCanCancelItsRun) {
  Deploy(Ship);
  const waybill::Call<Job> run = Start("a", "apples");
  broker.Settle();
  EXPECT_EQ(run.Cancel(), absl::OkStatus());
  EXPECT_EQ(Report("a").state(), RunReport::CANCELLED);
  EXPECT_THAT(work.record.lines(), ElementsAre("do apples", "undo apples"));
}

TEST_F(HostTest, AnUndoWithdrawsACallThatStillWaits) {
  Deploy([](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Late", WorkMethods::kUndo, job);
    const waybill::CallOptions options{.timeout = absl::Hours(1)};
    co_return co_await flow.Call("Late", WorkMethods::kDo, job, options);
  });
  const waybill::Call<Job> run = Start("a", "apples");
  broker.Advance(absl::Hours(1));
  EXPECT_THAT(TextOf(run), HasSubstr("timed out after 1h"));
  waybill::ServiceApplication late("Late", broker.client_options());
  ASSERT_EQ(late.Add(work).Start(), absl::OkStatus());
  broker.Advance(absl::Hours(1));
  EXPECT_THAT(work.record.lines(), ElementsAre("undo apples"));
}

TEST_F(HostTest, AnExceptionAfterAFunctionHoldsTheRunAndKeepsTheFunctionsResult) {
  std::atomic<int> charges = 0;
  std::atomic<bool> has_bug = true;
  const Flows::Body body = [&](Workflow& flow, Job job) -> Task<Job> {
    flow.Undo("Work", WorkMethods::kUndo, job);
    absl::StatusOr<Job> charged =
        co_await flow.Run("charge", [&](Step&) { return Text(absl::StrCat(++charges)); });
    if (has_bug) throw std::runtime_error("a bug");
    co_return charged;
  };
  Deploy(body, {.retry = {.attempts = 2}});
  const waybill::Call<Job> run = Start("a");
  broker.Advance(absl::Hours(1));
  EXPECT_EQ(Report("a").state(), RunReport::HELD);
  EXPECT_THAT(Report("a").error().message(), HasSubstr("the workflow threw: a bug"));
  has_bug = false;
  Change("a", RunChange::RESUME);
  EXPECT_EQ(TextOf(run), "1");
  EXPECT_THAT(work.record.lines(), ElementsAre());
}

Task<Job> FillJournal(Workflow& flow, Job job, bool restarts) {
  for (int round = 0; job.text().empty(); ++round) {
    (co_await flow.Run("large", [](Step&) { return std::string(1 << 20, 'x'); })).IgnoreError();
    if (restarts && flow.Changed(absl::StrCat("restart ", round))) co_return flow.Restart(Text("restarted"));
  }
  co_return job;
}

TEST_F(HostTest, AJournalOverItsLimitIsHeldUntilNewCodeRestarts) {
  Deploy([](Workflow& flow, Job job) { return FillJournal(flow, std::move(job), /*restarts=*/false); });
  const waybill::Call<Job> run = Start("a");
  EXPECT_EQ(Report("a").state(), RunReport::HELD);
  EXPECT_THAT(Report("a").error().message(), HasSubstr("Restart"));
  Deploy([](Workflow& flow, Job job) { return FillJournal(flow, std::move(job), /*restarts=*/true); });
  Change("a", RunChange::RESUME);
  EXPECT_EQ(TextOf(run), "restarted");
}

TEST_F(HostTest, ACancelEndsTheRetriesOfAFunction) {
  Deploy([](Workflow& flow, Job) -> Task<Job> {
    co_return co_await flow.Run("hopeless", [](Step&) { return absl::UnavailableError("down"); },
                                {.attempts = waybill::RetryPolicy::kUnlimited});
  });
  const waybill::Call<Job> run = Start("a");
  broker.Advance(absl::Minutes(1));
  Change("a", RunChange::CANCEL);
  EXPECT_TRUE(absl::IsCancelled(run.Result().status()));
}

TEST_F(HostTest, ACancelTellsARunningHandler) {
  struct Slow final : WorkSkeleton {
    absl::StatusOr<Job> Do(waybill::Context& context, const Job& /*job*/) override {
      started = true;
      told = Eventually([&] { return context.cancelled(); });
      return Job();
    }
    std::atomic<bool> started = false;
    std::atomic<bool> told = false;
  } slow;
  waybill::ServiceApplication application("Slow", broker.client_options());
  ASSERT_EQ(application.Add(slow).Start(), absl::OkStatus());
  Deploy([](Workflow& flow, Job job) -> Task<Job> {
    co_return co_await flow.Call("Slow", WorkMethods::kDo, job);
  });
  const waybill::Call<Job> run = Start("a");
  ASSERT_TRUE(Eventually([&] { return slow.started.load(); }));
  Change("a", RunChange::CANCEL);
  EXPECT_TRUE(absl::IsCancelled(run.Result().status()));
  EXPECT_TRUE(Eventually([&] { return slow.told.load(); }));
}

TEST_F(HostTest, RestartKeepsTheCallerAndTheSignals) {
  Deploy([](Workflow& flow, Job job) -> Task<Job> {
    if (job.text() == "++") co_return co_await flow.Signal(FlowsMethods::kNote);
    (co_await flow.Sleep(absl::Hours(1))).IgnoreError();
    co_return flow.Restart(JobOf(job.id(), job.text() + "+"));
  });
  const waybill::Call<Job> run = Start("a");
  Approve("a");
  broker.Advance(absl::Hours(2));
  EXPECT_EQ(TextOf(run), "approved");
  EXPECT_EQ(Report("a").restarts(), 2U);
}

TEST_F(HostTest, CodeThatDoesNotMatchHoldsTheRunUntilMatchingCodeConnects) {
  Deploy(Ship);
  const waybill::Call<Job> run = Start("a", "apples");
  broker.Settle();
  Deploy([](Workflow& flow, Job job) { return flow.Call("Work", WorkMethods::kDo, job); });
  Approve("a");
  EXPECT_EQ(Report("a").state(), RunReport::HELD);
  EXPECT_THAT(Report("a").error().message(),
              HasSubstr("at step 1: the journal has undo flows.Work/Undo at Work"));
  Deploy(Ship);
  broker.Advance(absl::Minutes(10));
  EXPECT_EQ(TextOf(run), "did apples, approved");
  EXPECT_THAT(work.record.lines(), ElementsAre("do apples"));
}

TEST_F(HostTest, ASagaAndAWorkflowShareAnApplicationAndAKey) {
  waybill::Saga<Job, TallyPhase> saga("flows.Tally");
  saga.StartOn(TallyMethods::kCount, [](auto& step, const Job& job) {
    step.data() = job;
    step.Become(COUNTING, absl::Hours(1));
  });
  saga.In(COUNTING).OnTimeout([](auto& step) {
    step.context().SendToSelf(FlowsMethods::kNote, step.data());
    step.Complete();
  });
  flows.main = Ship;
  waybill::ServiceApplication both("Flows", broker.client_options());
  ASSERT_EQ(both.Add(saga).Add(flows).Start(), absl::OkStatus());
  const waybill::Call<Job> run = Start("a", "apples");
  ASSERT_EQ(TallyProxy(broker.Connect("Shop"), "Flows").Count(JobOf("a", "by the saga")), absl::OkStatus());
  broker.Advance(absl::Hours(2));
  EXPECT_EQ(TextOf(run), "did apples, by the saga");
}

TEST_F(HostTest, ADirectCallOrAnUndecodableInputStartsNothing) {
  Deploy(Ship);
  const absl::StatusOr<Job> direct = proxy.Main(JobOf("a"), {.delivery = waybill::Delivery::kDirect});
  EXPECT_THAT(std::string(direct.status().message()), HasSubstr("must be persistent"));

  constexpr waybill::Method<waybill::wire::Header, Job> kMistyped{FlowsMethods::kMain.name,
                                                                  waybill::Delivery::kPersistent};
  waybill::wire::Header not_utf8;
  not_utf8.set_name("\xff");
  const absl::StatusOr<Job> mistyped =
      waybill::Channel(broker.Connect("Shop"), "Flows").Call(kMistyped, not_utf8, {.key = "a"});
  EXPECT_THAT(std::string(mistyped.status().message()), HasSubstr("not a valid flows.Job"));
  EXPECT_THAT(work.record.lines(), ElementsAre());
}

// Wants a header on every call that it sees, and notes what is sent.
class HeaderCheck final : public waybill::Interceptor {
 public:
  absl::Status BeforeHandler(waybill::Context& context) override {
    return context.headers().contains("pass") ? absl::OkStatus() : absl::PermissionDeniedError("no pass");
  }
  absl::Status BeforeCall(waybill::Outgoing& call) override {
    sent.Add(std::string(call.method));
    return absl::OkStatus();
  }

  Record sent;
};

TEST_F(HostTest, InterceptorsSeeStartsSignalsAndSends) {
  const auto interceptor = std::make_shared<HeaderCheck>();
  Deploy(Ship, {.interceptors = {interceptor}});
  const waybill::CallOptions with_pass{.headers = {{"pass", "1"}}};
  EXPECT_EQ(TextOf(Start("b")), "no pass");

  // These two come before the start.
  ASSERT_EQ(proxy.Note(JobOf("a", "forged")), absl::OkStatus());
  ASSERT_EQ(proxy.Note(JobOf("a", "approved"), with_pass), absl::OkStatus());
  const waybill::Call<Job> run = proxy.async().Main(JobOf("a", "apples"), with_pass);
  ASSERT_EQ(run.Accepted().status(), absl::OkStatus());
  broker.Advance(absl::Minutes(5));
  EXPECT_EQ(TextOf(run), "did apples, approved");
  EXPECT_THAT(interceptor->sent.lines(), ElementsAre("flows.Work/Do"));
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
