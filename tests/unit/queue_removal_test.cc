// Cancels, purges and expiry reach a message wherever it waits, also when it moves during the read.

#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

// Each test starts with the message "target" in the place that the parameter names, and "last" behind it in
// its key. The target expires in a minute, and every other wait takes an hour.
class QueuePlaceTest : public QueueFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const std::string& place = GetParam();
    if (place == "Disk") SetDemand(Demand::kNone);
    if (place == "BehindKey" || place == "Parked") {
      Send("holder", {.key = "k"});
      holder_ = &Take();
    }
    Send("target", {.key = "k",
                    .size = 2 * kKiB,
                    .delay = place == "Delayed" ? absl::Hours(1) : absl::ZeroDuration(),
                    .ttl = absl::Minutes(1),
                    .transient = place == "Transient"});
    Send("last", {.key = "k"});
    if (place == "Parked") Retry(*std::exchange(holder_, nullptr), absl::Hours(1));
    if (place == "Retrying") Retry(Take(), absl::Hours(1));
    if (place == "Deferred") queue().Defer(Take(), 3'600'000, "a test");
    RunUntilIdle();
  }

  Labels DrainAllButTheHolder() {
    if (holder_ != nullptr) Acknowledge(*holder_);
    SetDemand(Demand::kStarving);
    Advance(absl::Hours(1));
    Labels labels = Drain();
    std::erase(labels, "holder");
    return labels;
  }

 private:
  Entry* holder_ = nullptr;
};

TEST_P(QueuePlaceTest, ACancelRemovesOnlyThatMessage) {
  EXPECT_EQ(Remove("target"), Queue::Removal::kRemoved);
  EXPECT_THAT(ended_, ElementsAre(Pair("target", Report::CANCELLED)));
  EXPECT_THAT(DrainAllButTheHolder(), ElementsAre("last"));
  EXPECT_THAT(dead_, IsEmpty());
  EXPECT_EQ(MessageRecords(), "");
}

TEST_P(QueuePlaceTest, APurgeLeavesNothing) {
  EXPECT_EQ(Remove("last", Report::PURGED), Queue::Removal::kRemoved);
  EXPECT_EQ(Remove("target", Report::PURGED), Queue::Removal::kRemoved);
  EXPECT_THAT(ended_, Contains(Pair("target", Report::PURGED)));
  EXPECT_THAT(DrainAllButTheHolder(), IsEmpty());
  EXPECT_TRUE(queue().empty());
  EXPECT_EQ(MessageRecords(), "");
}

TEST_P(QueuePlaceTest, ItExpiresOnTimeAndOnceRedrivenNeverAgain) {
  Advance(absl::Seconds(59));
  EXPECT_THAT(dead_, IsEmpty());
  Advance(absl::Seconds(1));
  EXPECT_THAT(dead_, ElementsAre(Pair("target", Report::EXPIRED)));
  EXPECT_THAT(DrainAllButTheHolder(), ElementsAre("last"));

  EXPECT_TRUE(Redrive("target"));
  Restart();
  Advance(absl::Hours(1));
  EXPECT_THAT(Drain(), ElementsAre("target"));
  EXPECT_EQ(MessageRecords(), "");
}

INSTANTIATE_TEST_SUITE_P(Places, QueuePlaceTest,
                         ::testing::Values("Memory", "Transient", "Disk", "BehindKey", "Parked", "Retrying",
                                           "Deferred", "Delayed"),
                         [](const auto& place) { return place.param; });

using QueueRemovalTest = QueueFixture;

TEST_F(QueueRemovalTest, ATakenMessageCannotBeCancelledAndDoesNotExpire) {
  Send("m", {.ttl = absl::Seconds(1)});
  Entry& entry = Take();
  EXPECT_EQ(Remove("m"), Queue::Removal::kTaken);
  Advance(absl::Seconds(2));
  EXPECT_THAT(dead_, IsEmpty());
  Retry(entry, absl::Seconds(1));
  EXPECT_THAT(dead_, ElementsAre(Pair("m", Report::EXPIRED)));
}

TEST_F(QueueRemovalTest, AMessageExpiresAfterARestartWithoutAReceiver) {
  SendAll({"m"}, {.ttl = absl::Seconds(1)});
  Restart();
  SetDemand(Demand::kNone);
  Advance(absl::Seconds(1));
  EXPECT_THAT(dead_, ElementsAre(Pair("m", Report::EXPIRED)));
}

TEST_F(QueueRemovalTest, AMessageThatEndsDuringTheReadIsNotCancelled) {
  SendAll({"m", "neighbour"});
  Entry& entry = Take();
  Locate("m", [&](auto& found) { queue().Remove(found, Report::CANCELLED); });
  StartJob();
  Acknowledge(entry);
  RunUntilIdle();
  EXPECT_THAT(ended_, ElementsAre(Pair("m", Report::HANDLED)));
  EXPECT_THAT(Drain(), ElementsAre("neighbour"));
}

TEST_F(QueueRemovalTest, AMessageThatMovesDuringTheReadIsCancelledInItsNewPlace) {
  SendAll({"a1", "a2", "a3"}, {.key = "a"});
  Entry& holder = Take();
  for (const char* label : {"a1", "a2"})
    Locate(label, [&](auto& found) { queue().Remove(found, Report::CANCELLED); });
  StartJob();
  Retry(holder, absl::Hours(1));
  EXPECT_THAT(Drain(), ElementsAre("a3"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueRemovalTest, AMessageCancelledInTheJobThatLoadsItIsNotDelivered) {
  SendAll({"first", "second"});
  Restart();
  Locate("first", [&](auto& found) { queue().Remove(found, Report::CANCELLED); });
  EXPECT_THAT(Drain(), ElementsAre("second"));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueRemovalTest, TwoRedrivesInOneJobQueueTheMessageOnce) {
  Send("m");
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  Locate("m", [&](auto& found) { queue().Redrive(found); });
  EXPECT_FALSE(Redrive("m"));
  EXPECT_THAT(Drain(), ElementsAre("m"));
  EXPECT_TRUE(queue().empty());
}

}  // namespace
}  // namespace waybill::core
