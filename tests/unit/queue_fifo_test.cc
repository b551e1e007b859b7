// Priorities and tenants, on backlogs that do not fit in memory.

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class QueueFifoTest : public QueueFixture {
 protected:
  QueueFifoTest() { settings_.cache_bytes = 128 * kKiB; }

  void TearDown() override {
    EXPECT_THAT(alarms(), IsEmpty());
    if (!queue().empty()) return;
    EXPECT_EQ(CountRecords(records::Kind::kFifo), 0);
    EXPECT_FALSE(queue().fifos().in_use());
  }

  std::string HandleOne() {
    Entry& entry = Take();
    std::string label = LabelOf(entry);
    Acknowledge(entry);
    return label;
  }

  static Labels StartingWith(const std::string& prefix, std::span<const std::string> labels) {
    Labels found;
    std::ranges::copy_if(labels, std::back_inserter(found),
                         [&](const std::string& label) { return label.starts_with(prefix); });
    return found;
  }
};

TEST_F(QueueFifoTest, AnUrgentMessageAndAnotherTenantPassABacklog) {
  SendAll(Numbered("bulk", 2000), {.tenant = "big"});
  Send("small", {.tenant = "small"});
  Send("urgent", {.priority = wire::URGENT, .tenant = "big"});
  EXPECT_THAT(Labels({HandleOne(), HandleOne(), HandleOne()}), ElementsAre("urgent", "bulk0", "small"));
}

TEST_F(QueueFifoTest, ATenantGetsMemoryFromABacklogThatHadItAll) {
  SendAll(Numbered("plain", 2000));
  Send("small", {.tenant = "small"});
  EXPECT_THAT(Labels({HandleOne(), HandleOne()}), ElementsAre("plain0", "small"));
  EXPECT_EQ(Drain().size(), 1999);
}

TEST_F(QueueFifoTest, ALowerPriorityGetsOneStartInSeventeenAlsoAfterARestart) {
  SendAll(Numbered("low", 1000), {.priority = wire::LOW});
  SendAll(Numbered("urgent", 1000), {.priority = wire::URGENT});
  Restart();
  const Labels order = Drain();
  EXPECT_EQ(StartingWith("low", std::span(order).first(17 * 50)).size(), 50);
  EXPECT_EQ(StartingWith("low", order), Numbered("low", 1000));
  EXPECT_EQ(StartingWith("urgent", order), Numbered("urgent", 1000));
}

TEST_F(QueueFifoTest, WeightsHoldOnABacklogThatIsOnDisk) {
  SendAll(Numbered("heavy", 2000), {.tenant = "heavy", .tenant_weight = 3});
  SendAll(Numbered("light", 2000), {.tenant = "light"});
  Restart();
  const Labels order = Drain();
  EXPECT_THAT(StartingWith("light", std::span(order).first(2000)).size(),
              ::testing::AllOf(::testing::Ge(450), ::testing::Le(550)));
}

TEST_F(QueueFifoTest, MoreTenantsThanFitInMemoryAllGetTheirTurns) {
  constexpr int kTenants = 500;
  constexpr int kEach = 20;
  for (int tenant = 0; tenant < kTenants; ++tenant) {
    for (const std::string& label : Numbered(absl::StrCat(tenant, "-"), kEach))
      Send(label, {.tenant = absl::StrCat(tenant)});
  }
  RunUntilIdle();
  EXPECT_LE(queue().entries().cache().bytes(), settings_.cache_bytes);
  EXPECT_EQ(queue().fifos().tenants(), kTenants);
  Restart();
  const Labels order = Drain();
  ASSERT_EQ(order.size(), kTenants * kEach);
  for (int tenant = 0; tenant < kTenants; tenant += 50) {
    const std::string prefix = absl::StrCat(tenant, "-");
    EXPECT_THAT(StartingWith(prefix, std::span(order).first(order.size() / 2)), ::testing::Not(IsEmpty()));
    EXPECT_EQ(StartingWith(prefix, order), Numbered(prefix, kEach));
  }
}

TEST_F(QueueFifoTest, AKeyOnDiskKeepsItsOrderAndANewKeyStillPasses) {
  SendAll(Numbered("bulk", 2000));
  SendAll({"first"}, {.key = "k"});
  Send("second", {.key = "k", .priority = wire::URGENT});
  Send("free", {.key = "j", .priority = wire::URGENT});
  Send("third", {.key = "k", .tenant = "t"});
  const Labels order = Drain();
  EXPECT_EQ(order.front(), "free");
  EXPECT_THAT(std::vector(order.end() - 3, order.end()), ElementsAre("first", "second", "third"));
}

TEST_F(QueueFifoTest, UnplacedMessagesKeepTheirOrderThroughACrash) {
  SendAll(Numbered("k", 3000), {.key = "k", .priority = wire::LOW});
  Restart();
  Send("k3000", {.key = "k", .priority = wire::URGENT});
  StartJob();
  EXPECT_EQ(queue().counters().record().unplaced(), 1);
  Restart();
  Send("k3001", {.key = "k"});
  EXPECT_EQ(Drain(), Numbered("k", 3002));
}

TEST_F(QueueFifoTest, AKeyThatHasEndedTakesTheFifoOfItsNextMessage) {
  SendAll({"first"}, {.key = "k"});
  SendAll(Numbered("bulk", 2000));
  SendAll({"other"}, {.key = "j", .priority = wire::HIGH});
  EXPECT_THAT(Labels({HandleOne(), HandleOne()}), ElementsAre("other", "first"));
  Send("second", {.key = "k", .priority = wire::URGENT});
  EXPECT_EQ(HandleOne(), "second");
}

TEST_F(QueueFifoTest, ABusyKeyHoldsUpNoOtherKeyOfItsTenant) {
  SendAll(Numbered("k", 1000), {.key = "k", .tenant = "t"});
  SendAll({"other"}, {.key = "j", .tenant = "t"});
  Entry& running = Take();
  SetDemand(Demand::kStarving);
  EXPECT_EQ(HandleOne(), "other");
  Acknowledge(running);
  EXPECT_EQ(Drain().size(), 999);
}

TEST_F(QueueFifoTest, ADeadLetterKeepsItsPriority) {
  Send("urgent", {.priority = wire::URGENT});
  queue().DeadLetter(Take(), Report::EXHAUSTED);
  SendAll(Numbered("bulk", 100), {.tenant = "t"});
  Restart();
  ASSERT_TRUE(Redrive("urgent"));
  EXPECT_EQ(Drain().front(), "urgent");
}

TEST_F(QueueFifoTest, ACrashRightAfterADebouncedMessageIsStoredStillReplacesTheOneBefore) {
  const SendOptions debounced{.key = "k", .delay = absl::Seconds(5), .debounce_max = absl::Minutes(1)};
  SendAll({"first"}, debounced);
  Advance(absl::Seconds(1));
  Send("second", debounced);
  StartJob();
  Restart();
  Advance(absl::Minutes(1));
  EXPECT_THAT(Drain(), ElementsAre("second"));
  EXPECT_EQ(CountRecords(records::Kind::kDebounced), 0);
}

}  // namespace
}  // namespace waybill::core
