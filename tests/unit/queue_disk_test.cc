// What queues write and keep on disk, and what they do when it is full or damaged.

#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

using records::Kind;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

class QueueDiskTest : public QueueFixture {
 protected:
  void Damage(const std::string& prefix) {
    RunUntilIdle();
    store_.MarkDamaged({.begin = prefix, .end = records::PrefixEnd(prefix), .cause = "a test"});
    Restart();
  }

  void SetFreeBytes(uint64_t bytes) {
    free_bytes_ = bytes;
    RunUntilIdle();
  }
};

TEST_F(QueueDiskTest, RetriesParkingDeadLettersAndRedrivesWriteNoPayload) {
  constexpr size_t kSize = 64 * kKiB;
  rules_.dead_letter_holds_key = true;
  SendAll(Numbered("m", 20), {.key = "k", .size = kSize});
  bytes_written_ = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    Retry(Take(), absl::Seconds(1));
    Advance(absl::Seconds(1));
  }
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  EXPECT_TRUE(Redrive("m0"));
  EXPECT_EQ(Drain(), Numbered("m", 20));
  EXPECT_LT(bytes_written_, kSize / 4);
}

TEST_F(QueueDiskTest, ALargeDelayedPayloadIsWrittenOnce) {
  Send("m", {.size = 64 * kKiB, .delay = absl::Seconds(1)});
  Advance(absl::Seconds(1));
  Retry(Take(), absl::Seconds(1));
  Advance(absl::Seconds(1));
  EXPECT_THAT(Drain(), ElementsAre("m"));
  EXPECT_LT(bytes_written_, 68 * kKiB);
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueDiskTest, OneMessageThatWaitsLongDoesNotKeepItsWholeSegment) {
  SendAll(Numbered("m", 30), {.size = kKiB});
  Retry(Take(), absl::Hours(1));
  EXPECT_EQ(Drain().size(), 29);
  EXPECT_GT(StoredBytes(), 30 * kKiB);
  Advance(absl::Minutes(1));
  EXPECT_LT(StoredBytes(), 2 * kKiB);

  Restart();
  Advance(absl::Hours(1));
  EXPECT_THAT(Drain(), ElementsAre("m0"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueDiskTest, ACompactedSegmentsMessageIsStillFoundById) {
  SendAll(Numbered("m", 30), {.size = kKiB, .ttl = absl::Hours(1)});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  Drain();
  Advance(absl::Minutes(1));
  EXPECT_EQ(Remove("m1"), std::nullopt);
  EXPECT_EQ(Remove("m0", Report::DROPPED), Queue::Removal::kRemoved);
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueDiskTest, ASegmentThatEndsWhileItIsCompactedStaysErased) {
  SendAll(Numbered("m", 30), {.size = kKiB});
  Retry(Take(), absl::Seconds(1));
  Drain();
  Advance(absl::Seconds(1));
  Entry& last = Take();
  now_.steady += 60'000;
  ASSERT_TRUE(StartJob());
  Acknowledge(last);
  RunUntilIdle();
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueDiskTest, ASegmentIsStillCompactedAfterARestart) {
  SendAll(Numbered("m", 30), {.size = kKiB});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  Drain();
  Restart();
  Advance(absl::Hours(1));
  Advance(absl::Hours(1));
  EXPECT_LT(StoredBytes(), 2 * kKiB);
}

TEST_F(QueueDiskTest, ASharedPayloadIsWrittenOnceAndErasedWithItsLastUse) {
  const Labels queues = Numbered("Subscriber", 10);
  Publish("event", 256 * kKiB, queues);
  RunUntilIdle();
  EXPECT_LT(bytes_written_, 264 * kKiB);
  for (const std::string& name : queues) {
    EXPECT_EQ(CountRecords(Kind::kPayload), 1);
    Restart();
    EXPECT_THAT(Drain(name), ElementsAre("event"));
  }
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueDiskTest, ASharedPayloadIsErasedAfterACrashThatFollowsItsLastUse) {
  Publish("event", 256 * kKiB, {"Mail", "Audit"});
  Drain("Audit");
  Acknowledge(Take());
  StartJob();
  Restart();
  RunUntilIdle();
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueDiskTest, AKeyedBacklogDrainsWithNoRoomAtAll) {
  settings_.cache_bytes = 64 * kKiB;
  SetDemand(Demand::kNone);
  SendAll(Numbered("m", 500), {.key = "k", .size = kKiB});
  SetFreeBytes(0);
  SetDemand(Demand::kStarving);
  bytes_written_ = 0;
  EXPECT_EQ(Drain(), Numbered("m", 500));
  EXPECT_LT(bytes_written_, 25 * kKiB);
}

TEST_F(QueueDiskTest, OnAFullDiskARetryWaitsInMemoryAndKeepsItsKey) {
  SendAll({"a1", "a2"}, {.key = "a"});
  SetFreeBytes(0);
  Retry(Take(), absl::Seconds(5));
  EXPECT_THAT(Drain(), IsEmpty());
  EXPECT_EQ(CountRecords(Kind::kRetrying), 0);
  EXPECT_THAT(alarms(), Contains(HasSubstr("wait for room on the disk")));
  Advance(absl::Seconds(5));
  EXPECT_THAT(Drain(), ElementsAre("a1", "a2"));
}

TEST_F(QueueDiskTest, OnAFullDiskADeadLetterWaitsForRoomAndDoesNotRunAgain) {
  SendAll({"bad", "good"});
  SetFreeBytes(0);
  queue().DeadLetter(Take(), Report::FAILED_FINALLY);
  Advance(absl::Minutes(1));
  EXPECT_THAT(Drain(), ElementsAre("good"));
  EXPECT_THAT(dead_, IsEmpty());

  SetFreeBytes(2 * settings_.disk_reserve_bytes);
  Advance(absl::Seconds(1));
  EXPECT_THAT(dead_, ElementsAre(Pair("bad", Report::FAILED_FINALLY)));
  EXPECT_THAT(alarms(), IsEmpty());
}

TEST_F(QueueDiskTest, ADamagedSegmentLosesOnlyItsOwnMessagesAndRaisesAnAlarm) {
  SendAll({"before"}, {.key = "k"});
  SendAll({"lost1", "lost2"}, {.key = "k"});
  SendAll({"after"}, {.key = "k"});
  Damage(records::SegmentKey("Mail", 2));
  EXPECT_THAT(Drain(), ElementsAre("before", "after"));
  EXPECT_THAT(alarms(), Contains(HasSubstr("lost 2 messages")));
  EXPECT_TRUE(queue().empty());
}

TEST_F(QueueDiskTest, AKeyWhoseRecordIsDamagedStillDeliversItsMessages) {
  SendAll({"a1", "a2", "a3"}, {.key = "a"});
  Retry(Take(), absl::Seconds(1));
  Damage(records::Prefix(Kind::kBlockedKey));
  Advance(absl::Seconds(1));
  EXPECT_THAT(Drain(), ElementsAre("a1", "a2", "a3"));
  EXPECT_THAT(alarms(), Contains(HasSubstr("damaged")));
}

TEST_F(QueueDiskTest, AKeyWhoseRetryingMessageIsLostGoesOn) {
  SendAll({"a1"}, {.key = "a"});
  SendAll({"a2"}, {.key = "a"});
  Retry(Take(), absl::Seconds(1));
  Damage(records::SegmentKey("Mail", 1));
  Advance(absl::Hours(1));
  Send("a3", {.key = "a"});
  EXPECT_THAT(Drain(), ElementsAre("a2", "a3"));
}

}  // namespace
}  // namespace waybill::core
