// Which run of a key a signal reaches.
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/run_fixture.h"

namespace waybill::simulation {
namespace {

class RunSignalsTest : public RunTest {
 protected:
  static constexpr Millis kKeepEarlySignals = 3'600'000;
  static constexpr Millis kMinute = 60'000;

  void ExpectLate(const wire::Id& signal) {
    EXPECT_THAT(caller_.ResultOf(signal), testing::HasSubstr("had ended"));
    EXPECT_EQ(Trace(signal).reason(), admin::MessageReport::NO_RUN);
  }

  void RetryDeadLetters() {
    admin::Request request;
    request.mutable_retry_dead()->set_application(kFlow);
    EXPECT_EQ(admin_.Ask(request).response().affected(), 1);
    world_.RunFor(1000);
  }

  // Its turn comes a minute later, as it may over a slow link.
  wire::Id SlowSignal(const std::string& payload) {
    wire::Message delayed = ScriptedClient::Awaited();
    delayed.set_due_at_ms(now() + kMinute);
    return caller_.Call(kFlowSignal, "k", payload, delayed);
  }

  uint64_t SignalAsAdmin() { return Change("k", wire::RunChange::SIGNAL).affected(); }
};

TEST_F(RunSignalsTest, ALateSignalReachesTheNextRunOnlyIfItIsRetried) {
  Open("k", TurnBuilder().End("out"));
  RestartBroker();
  ExpectLate(Signal("k", "late"));
  RetryDeadLetters();
  EXPECT_EQ(StatusOfFlow().dead(), 0);
  ExpectLate(Signal("k", "later"));
  Open("k");
  EXPECT_EQ(Take(), "SIGNAL late");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunSignalsTest, ASignalIsEarlyAgainLongAfterTheEnd) {
  Open("k", TurnBuilder().End("out"));
  world_.RunFor(kKeepEarlySignals + 1000);
  Signal("k", "early");
  Open("k");
  EXPECT_EQ(Take(), "SIGNAL early");
}

TEST_F(RunSignalsTest, ASignalThatWasSentBeforeTheEndIsLateHoweverLongItWaits) {
  Open("k");
  wire::Message delayed = ScriptedClient::Awaited();
  delayed.set_due_at_ms(now() + (2 * kKeepEarlySignals));
  const wire::Id signal = caller_.Call(kFlowSignal, "k", "slow", delayed);
  Change("k", wire::RunChange::TERMINATE);
  world_.RunFor(2 * kKeepEarlySignals);
  ExpectLate(signal);
}

TEST_F(RunSignalsTest, OnlyASignalThatWasSentAfterTheNextStartReachesThatRun) {
  Open("k");
  const wire::Id before_the_end = SlowSignal("before the end");
  Change("k", wire::RunChange::TERMINATE);
  const wire::Id after_the_end = SlowSignal("after the end");
  Start("k");
  SlowSignal("after the start");
  EXPECT_EQ(Take(), "START in");
  world_.RunFor(kMinute);
  ExpectLate(before_the_end);
  ExpectLate(after_the_end);
  EXPECT_EQ(Take(), "SIGNAL after the start");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunSignalsTest, ASignalThatTheFirstStartOvertakesReachesThatRunAlsoAfterARestartOfIt) {
  SlowSignal("early");
  wire::Outcome restart;
  restart.mutable_turn()->mutable_restart()->set_input("next");
  Open("k", restart);
  EXPECT_EQ(Take(), "START next");
  world_.RunFor(kMinute);
  EXPECT_EQ(Take(), "SIGNAL early");
}

TEST_F(RunSignalsTest, ASignalIsNotForAFiringThatWaitedForTheEndOfItsRun) {
  core::Settings settings = DefaultSettings();
  admin::ScheduleSettings& schedule = settings.schedules.emplace_back();
  schedule.set_name("often");
  schedule.set_every_ms(10'000);
  schedule.set_to(kFlow);
  schedule.set_method(kFlowMethod);
  schedule.set_key("k");
  schedule.set_overlap(admin::ScheduleSettings::QUEUE);
  machine_.Reload(settings);
  world_.RunFor(25'000);
  machine_.Reload(DefaultSettings());
  EXPECT_EQ(Take(), "START");
  const wire::Id signal = SlowSignal("for the first");
  Change("k", wire::RunChange::TERMINATE);
  EXPECT_EQ(Take(), "START");
  world_.RunFor(kMinute);
  ExpectLate(signal);
}

TEST_F(RunSignalsTest, AnEarlySignalThatTheRunDidNotGetIsLate) {
  const wire::Id signal = Signal("k", "early");
  Open("k", TurnBuilder().End("out"));
  world_.RunFor(1000);
  ExpectLate(signal);
}

TEST_F(RunSignalsTest, ASignalIsLateAlsoIfTheEndedRunIsNotKept) {
  Open("evicted", TurnBuilder().End("out"));
  core::Settings settings = DefaultSettings();
  settings.ended_runs_bytes = 0;
  machine_.Reload(settings);
  Open("never kept", TurnBuilder().End("out"));
  world_.RunFor(5000);
  for (const char* key : {"evicted", "never kept"}) {
    EXPECT_EQ(Show(key).runs_size(), 0);
    ExpectLate(Signal(key, "late"));
  }
}

TEST_F(RunSignalsTest, AnAdminsSignalIsNotForTheRunThatARetryOfTheStartMakes) {
  caller_.Call(kFlowMethod, "k", "in", wire::Message());
  Take(TurnBuilder().Timer(now()));
  EXPECT_EQ(SignalAsAdmin(), 1);
  Take(TurnBuilder().End("", absl::DeadlineExceededError("no approval")));
  EXPECT_EQ(StatusOfFlow().dead(), 2);
  admin::Request retry;
  *retry.mutable_retry_dead()->add_ids() = RunOf("k").start();
  EXPECT_EQ(admin_.Ask(retry).response().affected(), 1);
  EXPECT_EQ(Take(), "START in");
  EXPECT_FALSE(flow_.has_delivery());
  RetryDeadLetters();
  EXPECT_EQ(Take(), "SIGNAL");
}

TEST_F(RunSignalsTest, AnAdminsSignalIsNotForARunThatStartsAheadOfIt) {
  Open("k", TurnBuilder().Timer(now()));
  Start("k", "next");
  EXPECT_EQ(SignalAsAdmin(), 1);
  Take(TurnBuilder().End("out"));
  EXPECT_EQ(Take(), "START next");
  EXPECT_FALSE(flow_.has_delivery());
  EXPECT_EQ(StatusOfFlow().dead(), 1);
}

TEST_F(RunSignalsTest, AnAdminsSignalFollowsItsRunThroughARestart) {
  Open("k", TurnBuilder().Timer(now()));
  EXPECT_EQ(SignalAsAdmin(), 1);
  wire::Outcome restart;
  restart.mutable_turn()->mutable_restart()->set_input("next");
  Take(restart);
  EXPECT_EQ(Take(), "START next");
  EXPECT_EQ(Take(), "SIGNAL");
  EXPECT_EQ(SignalAsAdmin(), 0);
}

TEST_F(RunSignalsTest, AnAdminCanSendTheSameSignalToEachRunOfAKey) {
  for (int run = 0; run < 2; ++run) {
    Open("k");
    EXPECT_EQ(SignalAsAdmin(), 1);
    EXPECT_EQ(SignalAsAdmin(), 0);
    EXPECT_EQ(Take(TurnBuilder().End("out")), "SIGNAL");
  }
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

}  // namespace
}  // namespace waybill::simulation
