// The order of a queue's messages, across keys, retries, delays and restarts.

#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

using QueueTest = QueueFixture;

TEST_F(QueueTest, MessagesComeOldestFirstAndLeaveNothingBehind) {
  SendAll(Numbered("m", 100));
  EXPECT_EQ(queue().counters().messages(), 100);
  EXPECT_EQ(Drain(), Numbered("m", 100));
  EXPECT_TRUE(queue().empty());
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueTest, ARestartBringsBackWhatHadNotEnded) {
  SendAll({"taken", "handled", "waiting"});
  Send("transient", {.transient = true});
  Take();
  Acknowledge(Take());
  RunUntilIdle();
  Restart();
  EXPECT_THAT(Drain(), ElementsAre("taken", "waiting"));
}

TEST_F(QueueTest, AKeyRunsOneMessageAtATime) {
  SendAll({"a1", "a2"}, {.key = "a"});
  Send("b1", {.key = "b"});
  Entry& first = Take();
  EXPECT_THAT(Drain(), ElementsAre("b1"));
  Acknowledge(first);
  EXPECT_THAT(Drain(), ElementsAre("a2"));
}

TEST_F(QueueTest, ARetryHoldsItsKeyAndNoOtherAlsoAcrossARestart) {
  SendAll({"a1", "a2"}, {.key = "a"});
  Retry(Take(), absl::Minutes(1));
  RunUntilIdle();
  Restart();
  Send("a3", {.key = "a"});
  Send("b1", {.key = "b"});
  EXPECT_THAT(Drain(), ElementsAre("b1"));
  Advance(absl::Minutes(1));
  EXPECT_THAT(Drain(), ElementsAre("a1", "a2", "a3"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueTest, ARetryKeepsItsAttemptsAcrossARestart) {
  Send("m");
  Entry& entry = Take();
  entry.state.set_attempts(3);
  Retry(entry, absl::Seconds(1));
  RunUntilIdle();
  Restart();
  Advance(absl::Seconds(1));
  EXPECT_EQ(Take().state.attempts(), 3);
}

TEST_F(QueueTest, ParkedMessagesKeepTheirOrderWithARestartAfterEach) {
  SendAll(Numbered("a", 40), {.key = "a"});
  Retry(Take(), absl::Seconds(1));
  Advance(absl::Seconds(1));
  for (const std::string& label : Numbered("a", 40)) {
    Restart();
    Entry& entry = Take();
    ASSERT_EQ(LabelOf(entry), label);
    Acknowledge(entry);
    RunUntilIdle();
  }
  EXPECT_EQ(MessageRecords(), "");
}

// No order is promised between a transient message and a persistent one that has not started.
TEST_F(QueueTest, TransientMessagesWaitForTheRetryOfTheirKey) {
  SendAll({"a1", "a2"}, {.key = "a"});
  Retry(Take(), absl::Seconds(1));
  RunUntilIdle();
  SendAll({"t1", "t2"}, {.key = "a", .transient = true});
  Send("a3", {.key = "a"});
  EXPECT_THAT(Drain(), IsEmpty());
  Advance(absl::Seconds(1));
  Labels labels = Drain();
  std::ranges::stable_partition(labels, [](const std::string& label) { return label.starts_with('a'); });
  EXPECT_THAT(labels, ElementsAre("a1", "a2", "a3", "t1", "t2"));
}

TEST_F(QueueTest, ADelayedMessageJoinsItsKeyWhenDue) {
  Send("reminder", {.key = "order", .delay = absl::Minutes(5)});
  Send("payment", {.key = "order"});
  EXPECT_THAT(Drain(), ElementsAre("payment"));
  Restart();
  Send("receipt", {.key = "order"});
  Advance(absl::Minutes(5));
  EXPECT_THAT(Drain(), ElementsAre("receipt", "reminder"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueTest, APausedQueueAcceptsAndGivesNothingAlsoAfterARestart) {
  queue().SetPaused(true);
  SendAll({"m"});
  Restart();
  EXPECT_THAT(Drain(), IsEmpty());
  queue().SetPaused(false);
  EXPECT_THAT(Drain(), ElementsAre("m"));
}

TEST_F(QueueTest, ADeadLetterFreesItsKeyByDefault) {
  SendAll({"a1", "a2"}, {.key = "a"});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  EXPECT_THAT(Drain(), ElementsAre("a2"));
  EXPECT_THAT(dead_, ElementsAre(Pair("a1", Report::EXHAUSTED)));
}

TEST_F(QueueTest, ADeadLetterThatHoldsItsKeyRunsFirstWhenRedriven) {
  rules_.dead_letter_holds_key = true;
  SendAll({"a1", "a2"}, {.key = "a"});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  RunUntilIdle();
  Restart();
  Send("a3", {.key = "a"});
  EXPECT_THAT(Drain(), IsEmpty());
  EXPECT_TRUE(Redrive("a1"));
  EXPECT_THAT(Drain(), ElementsAre("a1", "a2", "a3"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueTest, DroppingADeadLetterFreesItsKey) {
  rules_.dead_letter_holds_key = true;
  SendAll({"a1", "a2"}, {.key = "a"});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  EXPECT_EQ(Remove("a1", Report::DROPPED), Queue::Removal::kRemoved);
  EXPECT_THAT(Drain(), ElementsAre("a2"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueTest, AnUnseenFailureHoldsNoKey) {
  rules_.dead_letter_holds_key = true;
  SendAll({"a1", "a2"}, {.key = "a"});
  queue().DeadLetter(Take(), Report::UNSEEN);
  EXPECT_THAT(Drain(), ElementsAre("a2"));
  EXPECT_EQ(queue().counters().record().unseen(), 1);
}

TEST_F(QueueTest, ARedrivenMessageWaitsForTheRunningMessageOfItsKey) {
  SendAll({"a1", "a2", "a3"}, {.key = "a"});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  Entry& running = Take();
  EXPECT_TRUE(Redrive("a1"));
  EXPECT_THAT(Drain(), IsEmpty());
  Acknowledge(running);
  EXPECT_THAT(Drain(), ElementsAre("a1", "a3"));
}

TEST_F(QueueTest, ARedrivenMessageBehindARetryIsStillFoundById) {
  SendAll({"a1", "a2", "a3"}, {.key = "a"});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  Retry(Take(), absl::Seconds(1));
  EXPECT_TRUE(Redrive("a1"));
  EXPECT_EQ(Remove("a1"), Queue::Removal::kRemoved);
  Advance(absl::Seconds(1));
  EXPECT_THAT(Drain(), ElementsAre("a2", "a3"));
  EXPECT_EQ(MessageRecords(), "");
}

}  // namespace
}  // namespace waybill::core
