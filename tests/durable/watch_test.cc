#include "waybill/watch.h"

#include <optional>
#include <string>
#include <variant>

#include "jobs.pb.h"
#include "tests/durable/fixture.h"
#include "waybill/testing/test_broker.h"

namespace waybill::durable_test {
namespace {

class WatchTest : public ::testing::Test {
 protected:
  static WatchedEvent NextEvent(const Watcher& watcher) {
    return std::get<WatchedEvent>(Value(watcher.Next(kLongWait)));
  }
  static WatchGap NextGap(const Watcher& watcher) {
    return std::get<WatchGap>(Value(watcher.Next(kLongWait)));
  }

  testing::TestBroker broker_;
  Client shop_ = broker_.Connect("Shop");
  Client screen_ = broker_.Connect("Screen");
};

TEST_F(WatchTest, SeesMatchingEventsFromItsStartAndIsNoSubscriber) {
  Value(shop_.Publish("orders.paid", "before"));
  const Watcher watcher = Value(screen_.Watch("orders.*"));
  Value(shop_.Publish("stock.low", "another topic"));
  jobs::Job job;
  job.set_name("order-7");
  const Published published = Value(shop_.Publish("orders.paid", job, {.headers = {{"till", "3"}}}));
  Value(shop_.Publish("orders.sent", "raw", {.delivery = Delivery::kTransient}));

  EXPECT_EQ(published.subscribers, 0);
  const WatchedEvent typed = NextEvent(watcher);
  EXPECT_EQ(typed.id, published.id);
  EXPECT_EQ(typed.type, "jobs.Job");
  EXPECT_EQ(typed.key, "order-7");
  EXPECT_EQ(typed.publisher.ToString(), "Shop@test");
  EXPECT_EQ(typed.headers.at("till"), "3");
  EXPECT_EQ(typed.payload, job.SerializeAsString());
  EXPECT_EQ(NextEvent(watcher).payload, "raw");
  EXPECT_TRUE(absl::IsDeadlineExceeded(watcher.Next(absl::ZeroDuration()).status()));
  EXPECT_THAT(StatusOf(shop_).applications(), ElementsAre());
}

TEST_F(WatchTest, SeesWhatAHandlerPublishesOnlyIfItCommits) {
  const Watcher watcher = Value(screen_.Watch("#"));
  const Client worker = broker_.Connect("Worker");
  ASSERT_TRUE(worker
                  .OnMessage([](Context& context, const std::string& payload) -> absl::StatusOr<std::string> {
                    context.Publish("done", payload);
                    if (payload == "bad") return absl::InvalidArgumentError("no");
                    return "";
                  })
                  .ok());
  for (const char* payload : {"bad", "good"}) Value(shop_.Send("Worker", payload));
  EXPECT_EQ(NextEvent(watcher).payload, "good");
}

TEST_F(WatchTest, ASlowWatcherLearnsExactlyWhatItMissedAndSlowsNobody) {
  constexpr int kEvents = 120;
  const Watcher slow = Value(screen_.Watch("ticks"));
  const Watcher quick = Value(screen_.Watch("ticks"));
  for (int i = 0; i < kEvents; ++i) {
    Value(shop_.Publish("ticks", std::string(100'000, 'x'), {.key = std::to_string(i)}));
    ASSERT_EQ(NextEvent(quick).key, std::to_string(i));
  }
  uint64_t missed = 0;
  for (uint64_t expected = 0; expected < kEvents;) {
    const Watched next = Value(slow.Next(kLongWait));
    if (const auto* gap = std::get_if<WatchGap>(&next)) {
      missed += gap->missed.value();
      expected += gap->missed.value();
    } else {
      ASSERT_EQ(std::get<WatchedEvent>(next).key, std::to_string(expected++));
    }
  }
  EXPECT_GT(missed, 50);
  EXPECT_EQ(StatusOf(shop_).drops().watched_events(), missed);
}

TEST_F(WatchTest, LeavesOutAVeryLargePayload) {
  const Watcher watcher = Value(screen_.Watch("files"));
  Value(shop_.Publish("files", std::string(2'000'000, 'x')));
  const WatchedEvent event = NextEvent(watcher);
  EXPECT_EQ(event.payload, "");
  EXPECT_EQ(event.omitted_bytes, 2'000'000);
}

TEST_F(WatchTest, ARestartIsAGapAndTheWatchGoesOn) {
  const Watcher watcher = Value(screen_.Watch("ticks"));
  broker_.Restart();
  EXPECT_EQ(NextGap(watcher).missed, std::nullopt);
  Value(shop_.Publish("ticks", "after"));
  EXPECT_EQ(NextEvent(watcher).payload, "after");
}

TEST_F(WatchTest, NothingIsLeftAfterAStopOrAVanishedClient) {
  const Watcher stopped = Value(screen_.Watch("a"));
  const Watcher vanished = Value(screen_.Watch("b"));
  EXPECT_EQ(StatusOf(shop_).watches(), 2);
  stopped.Stop();
  EXPECT_TRUE(absl::IsCancelled(stopped.Next().status()));
  EXPECT_TRUE(Eventually([&] { return StatusOf(shop_).watches() == 1; }));
  ASSERT_TRUE(screen_.Close().ok());
  EXPECT_FALSE(vanished.Next().ok());
  broker_.Advance(absl::Minutes(1));
  EXPECT_EQ(StatusOf(shop_).watches(), 0);
}

TEST_F(WatchTest, RefusesABadPattern) {
  EXPECT_TRUE(absl::IsInvalidArgument(screen_.Watch("a.#.b").status()));
}

}  // namespace
}  // namespace waybill::durable_test
