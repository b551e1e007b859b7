// What queues keep in memory, and how they share the cache.

#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

using ::testing::ElementsAre;

class QueueMemoryTest : public QueueFixture {
 protected:
  static constexpr size_t kCacheBytes = 256 * kKiB;
  // A segment is read whole, so a queue may pass its share by one.
  static constexpr size_t kSegmentBytes = 16 * kKiB;

  QueueMemoryTest() { settings_.cache_bytes = kCacheBytes; }

  // Messages of 1 KiB, in small segments.
  void SendBacklog(const Labels& labels, SendOptions options) {
    options.size = kKiB;
    for (size_t i = 0; i < labels.size(); ++i) {
      Send(labels[i], options);
      if (i % 8 == 7) RunUntilIdle();
    }
    RunUntilIdle();
  }

  uint64_t CachedBytes(const std::string& name = "Mail") { return queue(name).entries().cache().bytes(); }
};

TEST_F(QueueMemoryTest, ABacklogLargerThanTheCacheStaysOnDiskAndKeepsItsOrder) {
  SendBacklog(Numbered("m", 1000), {});
  EXPECT_LE(CachedBytes(), kCacheBytes + kSegmentBytes);
  EXPECT_EQ(Drain(), Numbered("m", 1000));
  EXPECT_EQ(CachedBytes(), 0);
}

TEST_F(QueueMemoryTest, AQueueWithoutAReceiverTakesNoMemory) {
  SetDemand(Demand::kNone);
  SendBacklog(Numbered("m", 100), {});
  EXPECT_EQ(CachedBytes(), 0);
}

TEST_F(QueueMemoryTest, BlockedKeysTakeNoMemoryAndHealthyOnesGoOn) {
  const Labels keys = Numbered("k", 500);
  for (const std::string& key : keys) {
    Send(key + "-first", {.key = key});
    Retry(Take(), absl::Hours(1));
    Send(key + "-second", {.key = key});
  }
  Send("healthy", {.key = "healthy"});
  EXPECT_THAT(Drain(), ElementsAre("healthy"));
  EXPECT_TRUE(queue().entries().all().empty());
  EXPECT_EQ(std::ranges::count_if(keys, [&](const auto& key) { return queue().keys().Contains(key); }), 0);

  Advance(absl::Hours(1));
  EXPECT_EQ(Drain().size(), 2 * keys.size());
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueMemoryTest, AHotKeyHidesNoOtherKey) {
  SendBacklog(Numbered("hot", 1000), {.key = "hot"});
  Send("cold", {.key = "cold"});
  Entry& running = Take();
  EXPECT_THAT(Drain(), ElementsAre("cold"));
  EXPECT_LE(CachedBytes(), kCacheBytes + kSegmentBytes);
  queue().GiveBack(running);
  EXPECT_EQ(Drain(), Numbered("hot", 1000));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueMemoryTest, ABusyReceiverCausesNoParking) {
  SetDemand(Demand::kSteady);
  SendBacklog(Numbered("hot", 1000), {.key = "hot"});
  EXPECT_EQ(CountRecords(records::Kind::kParked), 0);
}

TEST_F(QueueMemoryTest, SlowQueuesGiveUpCacheForANewOneAndKeepTheirOrder) {
  const Labels slow = Numbered("Slow", 3);
  for (const std::string& name : slow) {
    SetDemand(Demand::kSteady, name);
    SendBacklog(Numbered(name + "-", 300), {.key = name == "Slow0" ? "k" : "", .queue = name});
  }
  SendBacklog(Numbered("m", 300), {});
  const size_t share = kCacheBytes / 4;
  EXPECT_GE(CachedBytes(), share);
  for (const std::string& name : slow) EXPECT_LE(CachedBytes(name), share + kSegmentBytes) << name;
  for (const std::string& name : slow) EXPECT_EQ(Drain(name), Numbered(name + "-", 300));
  EXPECT_EQ(Drain(), Numbered("m", 300));
  EXPECT_EQ(MessageRecords(), "");
}

TEST_F(QueueMemoryTest, AMessageLargerThanTheCacheIsDelivered) {
  SendAll({"first", "second"}, {.size = 2 * kCacheBytes});
  Restart();
  EXPECT_THAT(Drain(), ElementsAre("first", "second"));
}

}  // namespace
}  // namespace waybill::core
