// Starts, turns, steps and signals of workflows, at the level of the protocol.
#include "broker/core/workflows/step_set.h"
#include "rpc/wire/workflows.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/run_fixture.h"

namespace waybill::simulation {
namespace {

using admin::MessageReport;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using wire::JournalEntry;
using wire::RunReport;

using RunTurnsTest = RunTest;

TEST(StepSetTest, AgreesWithAPlainSet) {
  World random(1);
  core::StepSet steps;
  std::set<uint32_t> plain;
  for (int i = 0; i < 2000; ++i) {
    const auto step = static_cast<uint32_t>(random.Between(1, 20));
    ASSERT_EQ(core::HasStep(steps, step), plain.contains(step));
    if (random.Chance(50)) {
      core::AddStep(steps, step);
      plain.insert(step);
    } else {
      core::RemoveStep(steps, step);
      plain.erase(step);
    }
    ASSERT_THAT(core::ListSteps(steps), testing::ElementsAreArray(plain));
  }
}

TEST_F(RunTurnsTest, TheResultComesWhenTheRunEnds) {
  const wire::Id start = Open("k", TurnBuilder().Timer(now() + 100'000));
  EXPECT_EQ(caller_.ResultOf(start), "pending");
  EXPECT_EQ(Trace(start).state(), MessageReport::RUNNING);
  EXPECT_THAT(Trace(start).waiting_for(), HasSubstr("run that it has started"));
  EXPECT_FALSE(flow_.has_delivery());
  world_.RunFor(100'000);
  EXPECT_EQ(Take(TurnBuilder().End("out")), "RESULT");
  EXPECT_EQ(caller_.ResultOf(start), "out");
  EXPECT_EQ(Trace(start).state(), MessageReport::HANDLED);
  EXPECT_EQ(RunOf("k").reply(), "out");
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

TEST_F(RunTurnsTest, ASecondStartJoinsOrIsRefused) {
  const wire::Id first = Open("k");
  const wire::Id same = Start("k");
  EXPECT_THAT(caller_.ResultOf(Start("k", "other")), StartsWith("ALREADY_EXISTS"));
  Signal("k", "go");
  EXPECT_EQ(Take(TurnBuilder().End("out")), "SIGNAL go");
  EXPECT_EQ(caller_.ResultOf(first), "out");
  EXPECT_EQ(caller_.ResultOf(same), "out");
  Start("k", "other");
  EXPECT_EQ(Take(), "START other");
}

TEST_F(RunTurnsTest, AStartMustBePersistentKeyedAndSmall) {
  wire::Message transient = ScriptedClient::Awaited();
  transient.set_rule(wire::TRANSIENT);
  EXPECT_THAT(caller_.ResultOf(caller_.Call(kFlowMethod, "k", "", transient)),
              HasSubstr("must be persistent"));
  EXPECT_THAT(caller_.ResultOf(Start("")), HasSubstr("need a key"));
  EXPECT_THAT(caller_.ResultOf(Start("k", std::string(wire::kMaxJournalPayloadBytes + 1, 'x'))),
              HasSubstr("journal's limit"));
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunTurnsTest, AnIdempotencyKeyLapsesCountingFromTheEnd) {
  constexpr Millis kHour = 3'600'000;
  wire::Message once = ScriptedClient::Awaited();
  once.set_idempotency_key("once");
  caller_.Call(kFlowMethod, "k", "in", once);
  Take(TurnBuilder().Timer(now() + (48 * kHour)));
  world_.RunFor(48 * kHour);
  Take(TurnBuilder().End("out"));
  world_.RunFor(23 * kHour);
  EXPECT_EQ(caller_.ResultOf(caller_.Call(kFlowMethod, "k", "in", once)), "out");
  EXPECT_FALSE(flow_.has_delivery());
  world_.RunFor(25 * kHour);
  caller_.Call(kFlowMethod, "k", "in", once);
  EXPECT_EQ(Take(), "START in");
}

TEST_F(RunTurnsTest, AFailedRunThatNobodyAwaitsLeavesADeadLetter) {
  const wire::Id start = caller_.Call(kFlowMethod, "k", std::string(5000, 'i'), {});
  Take();
  RestartBroker();
  Signal("k", "go");
  Take(TurnBuilder().End("", absl::NotFoundError("no stock")));
  EXPECT_EQ(Trace(start).reason(), MessageReport::FAILED_FINALLY);
  EXPECT_EQ(RunOf("k").state(), RunReport::FAILED);
  admin::Request retry;
  retry.mutable_retry_dead()->set_application(kFlow);
  admin_.Ask(retry);
  EXPECT_EQ(Take(), "START " + std::string(5000, 'i'));
}

TEST_F(RunTurnsTest, AWarmInstanceGetsOnlyWhatItLacks) {
  Start("k");
  const wire::Delivery first = flow_.Next();
  flow_.Answer(first, TurnBuilder().Add(JournalEntry::MARKER));
  Signal("k", "a");
  const wire::Delivery warm = flow_.Next();
  EXPECT_EQ(warm.turn().first_entry(), 2);
  EXPECT_EQ(warm.turn().entries_size(), 0);
  EXPECT_EQ(warm.turn().committed_token(), first.token());
  flow_.Answer(warm, NeedsJournal());
  const wire::Delivery cold = flow_.Next();
  EXPECT_EQ(cold.turn().entries_size(), 2);
  EXPECT_EQ(cold.attempt(), 1);

  ScriptedClient other(world_, model_, machine_, kFlow, FlowOffer());
  flow_.Answer(cold, Mismatch());
  other.Answer(other.Next(), TurnBuilder());
  Signal("k", "b");
  other.Answer(other.Next(), Mismatch());
  EXPECT_EQ(flow_.Next().turn().first_entry(), 0);
}

TEST_F(RunTurnsTest, AStepsOutcomeCanBeTheNextTurn) {
  const wire::Id start = Open("k", TurnBuilder().Add(JournalEntry::RUN));
  EXPECT_EQ(Take(TurnBuilder().Result("one", /*continued=*/true).Add(JournalEntry::RUN)), "step 1");
  EXPECT_EQ(Take(TurnBuilder().Result("two", /*continued=*/true).End("out")), "step 3");
  EXPECT_EQ(caller_.ResultOf(start), "out");
  std::vector<std::string> journal;
  for (const admin::Response shown = Show("k"); const JournalEntry& entry : shown.journal())
    journal.push_back(EntryText(entry));
  EXPECT_THAT(journal, ElementsAre("START in", "RUN", "RESULT one", "RUN", "RESULT two", "END out"));
}

TEST_F(RunTurnsTest, AStepBlocksNoSignalAndThenGivesOnlyItsResult) {
  const wire::Id start = Open("k", TurnBuilder().Add(JournalEntry::RUN));
  const wire::Delivery step = flow_.Next();
  Signal("k", "go");
  EXPECT_EQ(Take(), "SIGNAL go");
  flow_.Answer(step, TurnBuilder().Result("done", /*continued=*/true).End("too early"));
  EXPECT_EQ(caller_.ResultOf(start), "pending");
  EXPECT_EQ(Take(), "RESULT done");
}

TEST_F(RunTurnsTest, AStepsLastErrorIsItsResult) {
  TurnBuilder turn = TurnBuilder().Add(JournalEntry::RUN);
  turn.outcome.mutable_turn()->mutable_commands(0)->mutable_retry()->set_attempts(3);
  Open("k", turn);
  for (int attempt = 0; attempt < 3; ++attempt)
    EXPECT_EQ(Take(Retry(absl::UnavailableError("down"))), "step 1");
  const JournalEntry result = flow_.Next().turn().input();
  EXPECT_EQ(EntryText(result), "RESULT UNAVAILABLE");
  EXPECT_EQ(result.attempts(), 3);
  EXPECT_EQ(StatusOfFlow().dead(), 0);
}

TEST_F(RunTurnsTest, EarlySignalsComeAfterTheStartInOrder) {
  const wire::Id early = Signal("k", "1");
  Signal("k", "2");
  EXPECT_THAT(Trace(early).waiting_for(), HasSubstr("run to start"));
  Start("k");
  Signal("k", "3");
  EXPECT_EQ(Take(), "START in");
  const wire::Delivery first = flow_.Next();
  EXPECT_EQ(first.turn().input().payload(), "1");
  EXPECT_EQ(first.messages(0).id().stream(), early.stream());
  flow_.Answer(first, TurnBuilder());
  for (const char* expected : {"SIGNAL 2", "SIGNAL 3"}) EXPECT_EQ(Take(), expected);
  EXPECT_EQ(caller_.ResultOf(early), "");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunTurnsTest, ASignalWithoutARunIsADeadLetterAfterAWhile) {
  const wire::Id signal = Signal("k", "1");
  world_.RunFor(3'500'000);
  EXPECT_EQ(caller_.ResultOf(signal), "pending");
  world_.RunFor(100'000);
  EXPECT_THAT(caller_.ResultOf(signal), StartsWith("NOT_FOUND: no run of sim.Flow/Run"));
  EXPECT_EQ(Trace(signal).reason(), MessageReport::NO_RUN);
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

TEST_F(RunTurnsTest, AnEarlySignalThatCannotBeDecodedFailsAlone) {
  const wire::Id bad = Signal("k", "bad");
  Signal("k", "good");
  Open("k");
  wire::Outcome undecodable = Retry(absl::InvalidArgumentError("no request"));
  undecodable.set_verdict(wire::Outcome::UNDECODABLE);
  EXPECT_EQ(Take(undecodable), "SIGNAL bad");
  EXPECT_EQ(Take(), "SIGNAL good");
  EXPECT_THAT(caller_.ResultOf(bad), StartsWith("INVALID_ARGUMENT"));
  EXPECT_EQ(RunOf("k").entries(), 2);
}

TEST_F(RunTurnsTest, ARepeatedResultIsIgnored) {
  wire::Offer anything;
  anything.set_takes_anything(true);
  ScriptedClient service(world_, model_, machine_, kFlowService, anything);
  Open("k", TurnBuilder().Call(kFlowService));
  for (int attempt = 0; attempt < 2; ++attempt)
    service.Answer(service.Next(), Retry(absl::UnavailableError("down")));
  EXPECT_EQ(Take(), "RESULT UNAVAILABLE");
  admin::Request retry;
  retry.mutable_retry_dead()->set_application(kFlowService);
  admin_.Ask(retry);
  service.Answer(service.Next(), {});
  EXPECT_FALSE(flow_.has_delivery());
  EXPECT_EQ(StatusOfFlow().messages(), 1);
}

TEST_F(RunTurnsTest, AFullJournalHoldsTheRunUntilItsCodeRestarts) {
  const wire::Id start =
      Open("k", TurnBuilder().Add(JournalEntry::MARKER, std::string(wire::kMaxJournalBytes - 1000, 'm')));
  Signal("k", "a");
  Take(TurnBuilder().Add(JournalEntry::RUN, std::string(1000, 'm')));
  EXPECT_THAT(RunOf("k").error().message(), HasSubstr("call Restart"));
  Signal("k", "b");

  flow_.Deploy(FlowOffer());
  const wire::Delivery last = flow_.Next();
  TurnBuilder restart;
  restart.outcome.mutable_turn()->mutable_restart()->set_input("again");
  *restart.outcome.mutable_turn()->mutable_restart()->add_signals() = last.turn().input();
  flow_.Answer(last, restart);
  const wire::Delivery first = flow_.Next();
  EXPECT_NE(first.turn().run(), last.turn().run());
  EXPECT_EQ(first.turn().entries_size(), 0);
  EXPECT_EQ(first.turn().input().payload(), "again");
  EXPECT_EQ(first.turn().input().start().source(), "Caller");
  flow_.Answer(first, TurnBuilder());
  EXPECT_EQ(Take(), "SIGNAL a");
  EXPECT_EQ(Take(TurnBuilder().End("out")), "SIGNAL b");
  EXPECT_EQ(caller_.ResultOf(start), "out");
}

TEST_F(RunTurnsTest, OpenRunsDoNotFillTheQueueForTheirSignals) {
  core::Settings settings = DefaultSettings();
  settings.applications[0].set_max_messages(1);
  settings.applications[0].set_max_bytes(3);
  machine_.Reload(settings);
  for (const char* key : {"a", "b"}) Open(key, TurnBuilder().Timer(now() + 100'000));
  Signal("a", "go");
  Signal("b", "refused");
  EXPECT_EQ(Take(), "SIGNAL go");
  EXPECT_FALSE(flow_.has_delivery());
}

TEST_F(RunTurnsTest, APeekShowsNoResultOfAStep) {
  Open("k", TurnBuilder().Add(JournalEntry::RUN));
  Take(TurnBuilder().Result("secret", /*continued=*/false));
  admin::Request peek;
  peek.mutable_peek()->set_application(kFlow);
  const std::string shown = admin_.Ask(peek).DebugString();
  EXPECT_THAT(shown, HasSubstr("waybill.run.sim.Flow/Run"));
  EXPECT_THAT(shown, testing::Not(HasSubstr("secret")));
}

TEST_F(RunTurnsTest, OnAFullDiskATurnWaitsAndARunCanStillEnd) {
  const wire::Id start = Open("k");
  Signal("k", "a");
  machine_.disk().LeaveFree(core::kMiB * 3 / 8);
  world_.RunFor(5000);
  StatusOfFlow();
  Take(TurnBuilder().Add(JournalEntry::MARKER, std::string(5000, 'm')));
  EXPECT_EQ(RunOf("k").entries(), 1);
  world_.RunFor(2000);
  EXPECT_EQ(Take(TurnBuilder().End("out")), "SIGNAL a");
  EXPECT_EQ(caller_.ResultOf(start), "out");
  EXPECT_THAT(CheckDiskAtRest(machine_.disk(), /*all_lapsed=*/false), testing::IsEmpty());
}

}  // namespace
}  // namespace waybill::simulation
