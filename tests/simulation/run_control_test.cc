// Holding, cancelling and showing workflows' runs, at the level of the protocol.
#include "broker/storage/records/run_keys.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/run_fixture.h"

namespace waybill::simulation {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using wire::JournalEntry;
using wire::RunChange;
using wire::RunReport;

class RunControlTest : public RunTest {
 protected:
  static wire::Offer Anything() {
    wire::Offer offer;
    offer.set_takes_anything(true);
    return offer;
  }

  ScriptedClient service_{world_, model_, machine_, kFlowService, Anything()};
};

TEST_F(RunControlTest, AMismatchHoldsTheRunUntilAnInstanceConnects) {
  Open("k");
  Signal("k", "1");
  Take(Mismatch());
  const wire::Id second = Signal("k", "2");
  EXPECT_EQ(Change("k", RunChange::CANCEL).affected(), 1);
  world_.RunFor(3'600'000);
  EXPECT_FALSE(flow_.has_delivery());
  const RunReport held = RunOf("k");
  EXPECT_EQ(held.state(), RunReport::HELD);
  EXPECT_EQ(held.error().message(), "step 1 is another");
  EXPECT_EQ(held.waiting_inputs(), 3);
  EXPECT_EQ(StatusOfFlow().runs().held(), 1);
  EXPECT_THAT(Trace(second).waiting_for(), HasSubstr("held"));

  flow_.Deploy(FlowOffer());
  for (const char* expected : {"SIGNAL 1", "SIGNAL 2", "CANCEL CANCELLED"}) EXPECT_EQ(Take(), expected);
  EXPECT_EQ(StatusOfFlow().runs().held(), 0);
}

TEST_F(RunControlTest, AnExhaustedTimerHoldsTheRunUntilItIsResumed) {
  Open("k", TurnBuilder().Timer(now()));
  for (int attempt = 0; attempt < 2; ++attempt) Take(Retry(absl::InternalError("a bug")));
  flow_.Deploy(FlowOffer());
  EXPECT_EQ(RunOf("k").state(), RunReport::HELD);
  EXPECT_EQ(StatusOfFlow().dead(), 0);
  EXPECT_EQ(Change("k", RunChange::RESUME).affected(), 1);
  EXPECT_EQ(Change("k", RunChange::RESUME).skipped_runs().at(0).why(), "it is not held");
  EXPECT_EQ(Take(), "RESULT");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunControlTest, AnInstanceWithoutTheWorkflowGetsNoTurn) {
  Open("k", TurnBuilder().Timer(now() + 10'000));
  flow_.Deploy(Anything());
  Start("other");
  world_.RunFor(10'000);
  EXPECT_FALSE(flow_.has_delivery());
  EXPECT_THAT(RunOf("k").error().message(), HasSubstr("has the workflow sim.Flow/Run"));
  flow_.Deploy(FlowOffer());
  world_.RunFor(10'000);
  EXPECT_THAT((std::vector{Take(), Take()}), testing::UnorderedElementsAre("RESULT", "START in"));
}

TEST_F(RunControlTest, AGapInTheJournalHoldsTheRun) {
  Open("k", TurnBuilder().Add(JournalEntry::MARKER).Add(JournalEntry::MARKER));
  ASSERT_TRUE(machine_.disk().Commit({{records::JournalKey(RunOf("k").run(), 1), std::nullopt}}).ok());
  flow_.Deploy(FlowOffer());
  Signal("k", "go");
  EXPECT_FALSE(flow_.has_delivery());
  EXPECT_THAT(RunOf("k").error().message(), HasSubstr("lost a part of the run's journal"));
}

TEST_F(RunControlTest, APurgeOrACancelRemovesNoTimer) {
  const wire::Id start = Open("k", TurnBuilder().Timer(now() + 100'000));
  admin::Request purge;
  purge.mutable_purge()->set_application(kFlow);
  do {
    const admin::Response page = admin_.Ask(purge).response();
    EXPECT_EQ(page.affected(), 0);
    purge.mutable_purge()->set_cursor(page.cursor());
  } while (!purge.purge().cursor().empty());
  EXPECT_THAT(Cancel(Show("k").journal().at(1).message()).error().message(),
              HasSubstr("cancel the run instead"));
  world_.RunFor(100'000);
  Take(TurnBuilder().End("out"));
  EXPECT_EQ(caller_.ResultOf(start), "out");
}

TEST_F(RunControlTest, NoCrashLeavesAStoppedTimerBehind) {
  uint64_t open_runs = 0;
  for (Millis crash_after = 0; crash_after < 50; ++crash_after) {
    for (const bool ends : {false, true}) {
      const std::string key = (ends ? "ends-" : "stops-") + std::to_string(crash_after);
      const wire::Outcome outcome =
          ends ? TurnBuilder().End("out") : TurnBuilder().Stop(1, /*keep_open=*/false);
      Open(key, TurnBuilder().Timer(now() + 100'000'000).Timer(now() + 100'000'000));
      Signal(key, "go");
      world_.In(crash_after, [&] { machine_.Crash(); });
      Take(outcome);
      RestartBroker();
      while (flow_.has_delivery()) Take(outcome);
      if (!ends) ++open_runs;
      // An open run has its start and one timer.
      ASSERT_EQ(StatusOfFlow().delayed(), 2 * open_runs) << key;
    }
  }
}

TEST_F(RunControlTest, CancellingTheStartCancelsTheRunOnce) {
  const wire::Id start = Open("k", TurnBuilder().Timer(now() + 100'000));
  const wire::Id joined = Start("k");
  EXPECT_FALSE(Cancel(joined).has_error());
  EXPECT_THAT(caller_.ResultOf(joined), StartsWith("CANCELLED"));
  EXPECT_FALSE(flow_.has_delivery());

  EXPECT_FALSE(Cancel(start).has_error());
  EXPECT_FALSE(Cancel(start).has_error());
  EXPECT_EQ(Take(TurnBuilder().Stop(1, /*keep_open=*/true)), "CANCEL CANCELLED");
  EXPECT_EQ(Change("k", RunChange::CANCEL).affected(), 0);
  EXPECT_EQ(Take(TurnBuilder().End("", absl::CancelledError("as asked"))), "RESULT CANCELLED");
  EXPECT_EQ(caller_.ResultOf(start), "CANCELLED: as asked");
  EXPECT_EQ(RunOf("k").state(), RunReport::CANCELLED);
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

TEST_F(RunControlTest, AStartCanBeCancelledDuringItsFirstTurn) {
  EXPECT_FALSE(Cancel(Start("k")).has_error());
  EXPECT_EQ(Take(), "START in");
  EXPECT_EQ(Take(), "CANCEL CANCELLED");
}

TEST_F(RunControlTest, StoppingACallTellsItsHandlerWhoseOutcomeStillCounts) {
  Open("k", TurnBuilder().Call(kFlowService));
  const wire::Delivery call = service_.Next();
  Signal("k", "stop");
  Take(TurnBuilder().Stop(1, /*keep_open=*/true));
  EXPECT_THAT(service_.interruptions(), testing::Contains(call.token()));
  wire::Outcome done;
  done.set_reply("too late");
  service_.Answer(call, done);
  EXPECT_EQ(Take(), "RESULT too late");
  EXPECT_FALSE(service_.has_delivery());
}

TEST_F(RunControlTest, AStoppedStepMakesNoFurtherAttempt) {
  Open("k", TurnBuilder().Add(JournalEntry::RUN).Add(JournalEntry::RUN));
  wire::Outcome later = Retry(absl::UnavailableError("down"));
  later.set_retry_after_ms(100'000);
  Take(later);
  const wire::Delivery running = flow_.Next();
  Signal("k", "stop");
  Take(TurnBuilder().Stop(1, /*keep_open=*/true).Stop(2, /*keep_open=*/true));
  EXPECT_EQ(Take(), "RESULT CANCELLED");
  EXPECT_THAT(flow_.interruptions(), testing::ElementsAre(running.token()));
  flow_.Answer(running, later);
  EXPECT_EQ(Take(), "RESULT UNAVAILABLE");
}

TEST_F(RunControlTest, AStoppedStepThatHasNotStartedDoesNotRun) {
  core::Settings settings = DefaultSettings();
  settings.applications[0].add_methods()->set_name("waybill.run.sim.Flow/Run");
  settings.applications[0].mutable_methods(0)->set_max_running(1);
  machine_.Reload(settings);
  Open("k", TurnBuilder().Add(JournalEntry::RUN).Add(JournalEntry::RUN));
  const wire::Delivery running = flow_.Next();
  Signal("k", "stop");
  EXPECT_EQ(Take(TurnBuilder().Stop(1, /*keep_open=*/true).Stop(2, /*keep_open=*/true)), "SIGNAL stop");
  wire::Outcome throttled = Retry(absl::ResourceExhaustedError("slow down"));
  throttled.set_throttle(wire::Outcome::ALL_INSTANCES);
  flow_.Answer(running, throttled);
  EXPECT_THAT((std::vector{Take(), Take()}),
              testing::UnorderedElementsAre("RESULT RESOURCE_EXHAUSTED", "RESULT CANCELLED"));
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunControlTest, AStoppedStepThatMayHaveSucceededRunsAgainAndIsTold) {
  Open("k", TurnBuilder().Add(JournalEntry::RUN));
  EXPECT_FALSE(flow_.Next().turn().stopped());
  Signal("k", "stop");
  Take(TurnBuilder().Stop(1, /*keep_open=*/true));
  RestartBroker();
  const wire::Delivery again = flow_.Next();
  EXPECT_TRUE(again.turn().stopped());
  flow_.Answer(again, TurnBuilder().Result("charged", /*continued=*/false));
  EXPECT_EQ(Take(), "RESULT charged");
}

TEST_F(RunControlTest, AnUndoWithTheKeyOfAChildWaitsForItsEnd) {
  Open("parent", TurnBuilder().Call(kFlow, "child"));
  EXPECT_EQ(Take(), "START");
  Signal("parent", "fail");
  const wire::Delivery last = flow_.Next();
  TurnBuilder undo = TurnBuilder().Add(JournalEntry::SEND).End("undone");
  wire::Message& send = *undo.outcome.add_sends();
  send.set_method(kFlowMethod);
  send.set_key("child");
  send.set_payload("undo");
  send.mutable_undo()->mutable_request()->set_stream(last.turn().run());
  send.mutable_undo()->mutable_request()->set_number(1);
  flow_.Answer(last, undo);
  EXPECT_EQ(Take(TurnBuilder().Timer(now() + 5000)), "CANCEL CANCELLED");
  world_.RunFor(5000);
  EXPECT_EQ(Take(TurnBuilder().End("", absl::CancelledError("as asked"))), "RESULT");
  world_.RunFor(5000);
  EXPECT_EQ(Take(), "START undo");
}

TEST_F(RunControlTest, TerminatingEndsAHeldRunAndCancelsItsChild) {
  const wire::Id start = Open("k", TurnBuilder().Call(kFlow, "child").Timer(now() + 100'000));
  EXPECT_EQ(Take(), "START");
  Signal("k", "1");
  Take(Mismatch());
  EXPECT_EQ(Change("k", RunChange::TERMINATE).affected(), 1);
  EXPECT_EQ(Change("k", RunChange::TERMINATE).affected(), 0);
  EXPECT_EQ(caller_.ResultOf(start), "CANCELLED: terminated by an admin");
  EXPECT_EQ(Take(TurnBuilder().End("", absl::CancelledError("as asked"))), "CANCEL CANCELLED");
  EXPECT_EQ(RunOf("k").state(), RunReport::TERMINATED);
  world_.RunFor(3'700'000);
  EXPECT_FALSE(flow_.has_delivery());
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

TEST_F(RunControlTest, AnAdminsSignalIsSentOnce) {
  EXPECT_EQ(Change("k", RunChange::SIGNAL).skipped_runs().at(0).why(), "no such run is open");
  Open("k");
  EXPECT_EQ(Change("k", RunChange::SIGNAL).affected(), 1);
  EXPECT_EQ(Change("k", RunChange::SIGNAL).affected(), 0);
  EXPECT_EQ(Take(), "SIGNAL");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunControlTest, AListHasOpenRunsAndThenEndedOnesWhichLapse) {
  Open("a", TurnBuilder().End("first"));
  Open("a", TurnBuilder().End("second"));
  Open("b");
  Open("c");
  Signal("only a signal", "");
  admin::Request list;
  list.mutable_list_runs()->set_application(kFlow);
  list.mutable_list_runs()->set_limit(1);
  std::string keys;
  do {
    const admin::Response page = admin_.Ask(list).response();
    EXPECT_LE(page.runs_size(), 1);
    for (const RunReport& run : page.runs()) keys += run.key();
    list.mutable_list_runs()->set_cursor(page.cursor());
  } while (!list.list_runs().cursor().empty());
  EXPECT_EQ(keys, "bcaa");
  EXPECT_EQ(RunOf("a").reply(), "second");
  const uint64_t ended = RunOf("a").run();
  world_.RunFor(Millis{7} * 24 * 3'600'000);
  EXPECT_EQ(Show("a").runs_size(), 0);
  EXPECT_FALSE(machine_.disk().Get(records::JournalKey(ended, 0)).value());
}

class RunAccountsTest : public RunTest {
 protected:
  static core::Settings WithAccounts() {
    core::Settings settings = DefaultSettings();
    settings.accounts = {
        {.name = kFlow, .token = kFlow, .receive = {kFlow}},
        {.name = "Caller", .token = "Caller", .call = {kFlow}},
        {.name = "Other", .token = "Other", .call = {kFlow}},
        {.name = "Stranger", .token = "Stranger"},
        {.name = Operator::kName, .role = core::Account::Role::kAdmin, .token = Operator::kName}};
    return settings;
  }

  RunAccountsTest() : RunTest(WithAccounts()) {}
};

TEST_F(RunAccountsTest, CallersSeeAStatusAndOnlyTheirOwnReply) {
  TurnBuilder turn = TurnBuilder().End("out");
  turn.outcome.mutable_turn()->set_status("shipped");
  Open("k", turn);
  ScriptedClient other(world_, model_, machine_, "Other");
  ScriptedClient stranger(world_, model_, machine_, "Stranger");
  admin::Request show;
  show.mutable_show_run()->set_application(kFlow);
  show.mutable_show_run()->set_key("k");
  EXPECT_THAT(caller_.Ask(show).error().message(), HasSubstr("takes a reader or an admin"));
  show.mutable_show_run()->set_without_journal(true);
  EXPECT_EQ(caller_.Ask(show).response().runs().at(0).reply(), "out");
  const RunReport seen = other.Ask(show).response().runs().at(0);
  EXPECT_EQ(seen.status(), "shipped");
  EXPECT_FALSE(seen.has_reply());
  EXPECT_THAT(stranger.Ask(show).error().message(), HasSubstr("may not call"));
  admin::Request change;
  change.mutable_change_runs();
  EXPECT_THAT(caller_.Ask(change).error().message(), HasSubstr("takes an admin"));
}

TEST_F(RunAccountsTest, ACallThatTheAccountMayNotMakeHoldsTheRun) {
  Open("k");
  Signal("k", "go");
  Take(TurnBuilder().Call(kFlowService));
  const RunReport held = RunOf("k");
  EXPECT_EQ(held.state(), RunReport::HELD);
  EXPECT_THAT(held.error().message(), HasSubstr("may not call"));
  EXPECT_EQ(held.waiting_inputs(), 1);
}

}  // namespace
}  // namespace waybill::simulation
