// Delays, expiry, cancelling, and a wall clock that steps.

#include <set>
#include <thread>

#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

// Each test runs for both queued rules, since one keeps its timers on disk and the other in memory.
class TimingTest : public ClientTest, public ::testing::WithParamInterface<Delivery> {
 protected:
  MessageId Queue(std::string text, CallOptions options = {}) {
    options.delivery = GetParam();
    return File(std::move(text), options);
  }
};

INSTANTIATE_TEST_SUITE_P(Rule, TimingTest, ::testing::Values(Delivery::kPersistent, Delivery::kTransient),
                         [](const auto& rule) {
                           return rule.param == Delivery::kPersistent ? "Persistent" : "Transient";
                         });

TEST_P(TimingTest, DelayedMessagesComeWhenDueAndInThatOrder) {
  const DeskInstance instance = StartDesk();
  Queue("in an hour", {.delay = Hours(1)});
  Queue("at five past", {.at = broker.now() + Minutes(5)});
  Queue("overdue", {.at = broker.now() - Hours(1)});
  EXPECT_EQ(StatusOfDesk().delayed(), 2);
  EXPECT_THAT(HandledWithin(Minutes(5) - Milliseconds(1)), ElementsAre("overdue"));
  EXPECT_THAT(HandledWithin(Milliseconds(1)), ElementsAre("at five past"));
  EXPECT_THAT(HandledWithin(Minutes(55)), ElementsAre("in an hour"));
  EXPECT_EQ(StatusOfDesk().delayed(), 0);
}

TEST_P(TimingTest, ADelayedMessageJoinsItsKeyWhenDue) {
  Queue("reminder", {.key = "order-7", .delay = Minutes(5)});
  Queue("payment", {.key = "order-7"});
  broker.Advance(Minutes(5));
  Queue("receipt", {.key = "order-7"});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("payment", "reminder", "receipt"));
}

TEST_P(TimingTest, AMessageExpiresOnTimeThoughNobodyReceives) {
  Queue("before");
  const MessageId id = Queue("stale", {.ttl = Minutes(1)});
  broker.Advance(Minutes(1) - Milliseconds(1));
  EXPECT_EQ(Trace(id).state(), Report::NO_INSTANCE);
  broker.Advance(Milliseconds(1));
  EXPECT_EQ(Trace(id).reason(), Report::EXPIRED);
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("before"));
}

TEST_P(TimingTest, AMessageExpiresWhileDelayedOrPaused) {
  const DeskInstance instance = StartDesk();
  Queue("delayed", {.delay = Hours(1), .ttl = Minutes(1)});
  AskAdmin("pause { application: 'Desk' paused: true }");
  Queue("paused", {.ttl = Minutes(1)});
  Queue("due, then paused", {.delay = Seconds(1), .ttl = Minutes(1)});
  broker.Advance(Minutes(1));
  EXPECT_THAT(DeadLetters(), SizeIs(3));
  AskAdmin("pause { application: 'Desk' }");
  EXPECT_THAT(HandledWithin(Hours(2)), IsEmpty());
  EXPECT_EQ(StatusOfDesk().messages(), 0);
  EXPECT_EQ(StatusOfDesk().delayed(), 0);
}

TEST_P(TimingTest, AMessageThatHasStartedOrEndedDoesNotExpire) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const MessageId id = Queue("slow", {.ttl = Minutes(1)});
  gate.AwaitWaiting(1);
  // The step itself is at once, and then it waits for the handler.
  const absl::Time before = broker.now();
  std::jthread step([&] { broker.StepWallClock(Hours(1)); });
  ASSERT_TRUE(Eventually([&] { return broker.now() > before; }));
  EXPECT_EQ(Trace(id).state(), Report::RUNNING);
  gate.Open();
  step.join();
  broker.Advance(Hours(1));
  EXPECT_EQ(Trace(id).state(), Report::HANDLED);
  EXPECT_THAT(DeadLetters(), IsEmpty());
}

TEST_P(TimingTest, AWaitingOrDelayedMessageCanBeCancelledOnce) {
  Queue("before");
  const Call<Note> waiting = desk.async().Order(NoteOf("waiting"), {.delivery = GetParam()});
  const MessageId delayed = Queue("delayed", {.delay = Hours(1)});
  Queue("after");
  EXPECT_THAT(waiting.Cancel(), IsOk());
  EXPECT_THAT(waiting.Result(kPatience), Fails(kCancelled, "cancelled"));
  EXPECT_THAT(Connect("Other").Cancel(delayed), IsOk());
  EXPECT_THAT(shop.Cancel(delayed), Fails(kFailedPrecondition, "ended"));
  EXPECT_EQ(StatusOfDesk().messages(), 2);
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(HandledWithin(Hours(2)), ElementsAre("before", "after"));
}

TEST_P(TimingTest, ARunningMessageCannotBeCancelledButTheNextCan) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const MessageId running = Queue("slow");
  const MessageId next = Queue("next");
  gate.AwaitWaiting(1);
  EXPECT_THAT(shop.Cancel(running), Fails(kFailedPrecondition, "an instance holds"));
  EXPECT_THAT(shop.Cancel(next), IsOk());
  EXPECT_THAT(shop.Cancel({"test", 1, 1}), Fails(kNotFound, "knows no message"));
  gate.Open();
  EXPECT_THAT(Handled(), ElementsAre("slow"));
}

using StoredTimingTest = ClientTest;

TEST_F(StoredTimingTest, DelaysExpiryAndCancellationsSurviveARestart) {
  File("delayed", {.delay = Hours(1)});
  File("stale", {.ttl = Minutes(1)});
  Must(shop.Cancel(File("cancelled")));
  Restart();
  broker.Advance(Minutes(1));
  EXPECT_THAT(DeadLetters(), SizeIs(1));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(HandledWithin(Minutes(58)), IsEmpty());
  EXPECT_THAT(HandledWithin(Minutes(1)), ElementsAre("delayed"));
}

TEST_F(StoredTimingTest, OneThatIsDueSoonDoesNotWaitForManyThatAreNot) {
  FileAll(Numbered(10'000), {.delay = Hours(1)});
  File("soon", {.delay = Seconds(1)});
  Restart();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(HandledWithin(Seconds(1)), ElementsAre("soon"));
  EXPECT_EQ(HandledWithin(Hours(1)), Numbered(10'000));
}

class ClockStepTest : public ClientTest, public ::testing::WithParamInterface<int> {
 protected:
  static absl::Duration step() { return Hours(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Hour, ClockStepTest, ::testing::Values(-1, 1),
                         [](const auto& hours) { return hours.param < 0 ? "Back" : "Forward"; });

TEST_P(ClockStepTest, NothingStallsDisconnectsOrRepeatsAnId) {
  const DeskInstance instance = StartDesk({}, {.reconnect = false});
  std::set<MessageId> ids = {File("before")};
  broker.StepWallClock(step());
  ids.insert(File("after"));
  EXPECT_THAT(Handled(), ElementsAre("before", "after"));
  EXPECT_THAT(desk.Ask(NoteOf("direct")), IsOk());
  EXPECT_THAT(ids, SizeIs(2));
}

TEST_P(ClockStepTest, ABackOffKeepsItsLength) {
  const DeskInstance instance =
      StartDesk(FailOn("x", RetryAfter(absl::UnavailableError("busy"), Minutes(10))));
  File("x");
  EXPECT_THAT(Handled(), SizeIs(1));
  broker.StepWallClock(step());
  EXPECT_THAT(HandledWithin(Minutes(9)), IsEmpty());
  EXPECT_THAT(HandledWithin(Minutes(1)), SizeIs(1));
}

TEST_P(ClockStepTest, DueTimesFollowTheWallClock) {
  const DeskInstance instance = StartDesk();
  const absl::Time due = broker.now() + Hours(2);
  File("at two", {.at = due});
  broker.StepWallClock(step());
  File("in a minute", {.delay = Minutes(1)});
  EXPECT_THAT(HandledWithin(Minutes(1)), ElementsAre("in a minute"));
  EXPECT_THAT(HandledWithin(due - broker.now() - Milliseconds(1)), IsEmpty());
  EXPECT_THAT(HandledWithin(Milliseconds(1)), ElementsAre("at two"));
}

TEST_P(ClockStepTest, AcrossARestartNothingStallsAndNoIdRepeats) {
  const DeskInstance instance = StartDesk(
      FailOn("retried", RetryAfter(absl::UnavailableError("busy"), Minutes(10))), {.retry = {.attempts = 2}});
  const MessageId once = File("once", {.idempotency_key = "k"});
  std::set<MessageId> ids = {once, File("retried")};
  EXPECT_THAT(Handled(), SizeIs(2));
  // Nothing is written between the step and the restart, so the broker learns of it only as it starts.
  broker.StepWallClock(step());
  Restart();
  EXPECT_THAT(HandledWithin(Minutes(10) + Seconds(1)), ElementsAre("retried"));
  EXPECT_EQ(File("once", {.idempotency_key = "k"}), once);
  ids.insert(File("old client"));
  ids.insert(Must(DeskProxy(Connect("Shop"), "Desk").post().File(NoteOf("new client"))));
  EXPECT_THAT(Handled(), ElementsAre("old client", "new client"));
  EXPECT_THAT(ids, SizeIs(4));
}

}  // namespace
}  // namespace waybill::story
