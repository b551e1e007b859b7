// Messages that move to the FIFO of their method, which has got limits after they came.

#include <algorithm>

#include "broker/storage/records/fifo_position.h"
#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class QueueLimitsTest : public QueueFixture {
 protected:
  static constexpr const char* kLimited = "shop.Cards/Refund";

  QueueLimitsTest() { settings_.cache_bytes = 128 * kKiB; }

  // Does as a dispatcher that finds the limit reached, and returns what it has handled of other methods.
  Labels DrainAtLimit() {
    rules_.limited_methods = {kLimited};
    Labels handled;
    for (RunUntilIdle(); Entry* entry = queue().Front();) {
      most_cached_ = std::max(most_cached_, queue().entries().cache().bytes());
      if (entry->envelope().method() != kLimited) {
        handled.push_back(LabelOf(*entry));
        Acknowledge(*entry);
      } else if (queue().MoveToOwnFifo(*entry) != Queue::Move::kMoved) {
        queue().fifos().Of(entry->position()).group->held = true;
      }
      if (queue().Front() == nullptr) RunUntilIdle();
    }
    return handled;
  }

  // Leaves "a1" with its key's turn in the limited FIFO, on disk alone, and "a2" behind it.
  void MoveFirstOfKey(absl::Duration ttl = {}) {
    Send("a1", {.key = "a", .ttl = ttl, .method = kLimited});
    Send("a2", {.key = "a"});
    ASSERT_THAT(DrainAtLimit(), IsEmpty());
    Restart();
    SetDemand(Demand::kNone);
  }

  Labels DrainWithDemand() {
    SetDemand(Demand::kStarving);
    return Drain();
  }

  uint64_t most_cached_ = 0;
};

TEST_F(QueueLimitsTest, ABacklogThatIsLargerThanTheMemoryMovesAndKeepsItsKeysOrder) {
  const Labels backlog = Numbered("m", 600);
  for (size_t i = 0; i < backlog.size(); ++i)
    Send(backlog[i], {.key = i % 2 == 0 ? "hot" : backlog[i], .size = 4 * kKiB, .method = kLimited});
  Send("healthy");
  EXPECT_THAT(DrainAtLimit(), ElementsAre("healthy"));
  EXPECT_LT(most_cached_, 2 * settings_.cache_bytes);

  Restart();
  Labels hot = Drain();
  EXPECT_THAT(hot, testing::UnorderedElementsAreArray(backlog));
  std::erase_if(hot, [](const std::string& label) { return std::stoi(label.substr(1)) % 2 != 0; });
  for (size_t i = 0; i < hot.size(); ++i) ASSERT_EQ(hot[i], backlog[2 * i]);
  EXPECT_EQ(MessageRecords(), "");
  EXPECT_THAT(alarms(), IsEmpty());
}

TEST_F(QueueLimitsTest, AKeyGoesOnWhenItsMovedMessageIsCancelled) {
  MoveFirstOfKey();
  EXPECT_EQ(Remove("a1"), Queue::Removal::kRemoved);
  EXPECT_THAT(DrainWithDemand(), ElementsAre("a2"));
}

TEST_F(QueueLimitsTest, AKeyGoesOnWhenItsMovedMessageExpires) {
  MoveFirstOfKey(absl::Minutes(1));
  Advance(absl::Minutes(2));
  EXPECT_THAT(DrainWithDemand(), ElementsAre("a2"));
}

TEST_F(QueueLimitsTest, AKeyGoesOnWhenItsMovedMessageIsLost) {
  MoveFirstOfKey();
  store_.MarkDamaged({.begin = records::SegmentKey("Mail", records::FifoBase(1)),
                      .end = records::SegmentKey("Mail", records::FifoBase(2)),
                      .cause = "a test"});
  Restart();
  RunUntilIdle();
  // As the node does when a read has met damage.
  queue().OnDamage();
  EXPECT_THAT(Drain(), ElementsAre("a2"));
}

TEST_F(QueueLimitsTest, NothingMovesOnANearlyFullDisk) {
  Send("limited", {.method = kLimited});
  free_bytes_ = settings_.disk_reserve_bytes / 2;
  RunUntilIdle();
  rules_.limited_methods = {kLimited};
  EXPECT_EQ(queue().MoveToOwnFifo(*queue().Front()), Queue::Move::kNoRoom);
  EXPECT_THAT(Drain(), ElementsAre("limited"));
}

TEST_F(QueueLimitsTest, ARunsOwnMessageInAnotherFifoDoesNotLetLaterCallsOvertakeAfterARestart) {
  rules_.limited_methods = {kLimited};
  Restart();
  SendAll(Numbered("other", 3000), {.method = kLimited});
  SendAll({"call1"}, {.key = "k", .method = kLimited});
  SendAll({"timer"}, {.key = "k", .method = "waybill.run.shop.Cards/Refund"});
  Restart();
  SendAll({"call2"}, {.key = "k", .priority = wire::URGENT});
  Labels order = Drain();
  std::erase_if(order, [](const std::string& label) { return !label.starts_with("call"); });
  EXPECT_THAT(order, ElementsAre("call1", "call2"));
}

}  // namespace
}  // namespace waybill::core
