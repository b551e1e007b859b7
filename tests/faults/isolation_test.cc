// A full subscriber or a failing key delays only its own messages, and a trace says why they wait.

#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

class FullSubscriberTest : public ::testing::Test {
 protected:
  FullSubscriberTest() {
    EXPECT_TRUE(Eventually([&] { return Must(shop_.Publish("ready", "")).subscribers == 1; }));
  }

  MessageId PublishAll(std::string_view topic, const Texts& payloads) const {
    MessageId last;
    for (const std::string& payload : payloads) last = Must(shop_.Publish(topic, payload)).id;
    return last;
  }

  TwoNodes nodes_{R"(
    transit_size = "1MiB"
    [[application]]
    name = "Analytics"
    subscribe = "clicks"
    max_messages = 5
    [[application]]
    name = "Dashboard"
    subscribe = "views"
    max_messages = 5
    overflow = "drop"
    [[application]]
    name = "Billing"
    subscribe = ["orders", "views"]
    [[application]]
    name = "Probe"
    subscribe = "ready")"};
  const Operator hub_{nodes_.hub.address()};
  const Operator edge_{nodes_.edge.address()};
  const Client shop_ = Connect(nodes_.edge.address(), "Shop");
  const Worker billing_{nodes_.hub.address(), "Billing"};
};

TEST_F(FullSubscriberTest, StopsOnlyItselfAndKeepsItsOrderAcrossARestart) {
  const MessageId last = PublishAll("clicks", Numbered("click", 30));
  PublishAll("orders", Numbered("order", 10));
  EXPECT_EQ(billing_.Await(10), Numbered("order", 10));
  edge_.AwaitTrace(last, Report::QUEUED, "room in the queue of \"Analytics\"");
  EXPECT_EQ(hub_.StatusOf("Analytics").messages(), 5);

  nodes_.hub.Kill();
  nodes_.hub.Start();
  const Worker analytics(nodes_.hub.address(), "Analytics");
  Must(shop_.Publish("clicks", "click30"));
  EXPECT_EQ(analytics.Await(31), Numbered("click", 31));
}

TEST_F(FullSubscriberTest, AtItsLimitOnlyItsOwnPublishersAreRefused) {
  Texts accepted;
  absl::Status refusal;
  while (refusal.ok()) {
    ASSERT_LT(accepted.size(), 2000);
    const std::string label = absl::StrCat(accepted.size());
    refusal = shop_.Publish("clicks", label + std::string(16 * kKiB, ' ')).status();
    if (refusal.ok()) accepted.push_back(label);
  }
  EXPECT_THAT(refusal, Fails(kResourceExhausted, "Analytics"));
  PublishAll("orders", {"order"});
  EXPECT_THAT(billing_.Await(1), ElementsAre("order"));

  const Worker analytics(nodes_.hub.address(), "Analytics");
  EXPECT_EQ(analytics.Await(accepted.size()), accepted);
  EXPECT_TRUE(Eventually([&] { return shop_.Publish("clicks", "again").ok(); }));
}

TEST_F(FullSubscriberTest, OneThatDropsItsOverflowCountsItAndRefusesNobody) {
  PublishAll("views", Numbered("view", 12));
  EXPECT_EQ(billing_.Await(12), Numbered("view", 12));
  EXPECT_THAT(Connect(nodes_.hub.address(), "Shop").Publish("views", "local"), IsOk());
  EXPECT_EQ(hub_.StatusOf("Dashboard").dropped(), 8);
  EXPECT_EQ(hub_.Status().drops().overflow_events(), 8);
  EXPECT_EQ(Worker(nodes_.hub.address(), "Dashboard").Await(5), Numbered("view", 5));
}

TEST_F(FullSubscriberTest, ASendToItSaysThatItWaitsForRoomOnTheOtherNode) {
  MessageId last;
  for (int i = 0; i < 5; ++i) Must(shop_.Send("Analytics@hub", "fits"));
  hub_.AwaitMessages("Analytics", 5);
  for (int i = 0; i < 3; ++i) last = Must(shop_.Send("Analytics@hub", "waits"));
  EXPECT_TRUE(Eventually([&] {
    return Must(Admin(shop_).Trace(last)).waiting_for().starts_with("room on node \"hub\"");
  })) << Must(Admin(shop_).Trace(last)).DebugString();
  Must(shop_.Send("Billing@hub", "passes"));
  EXPECT_THAT(billing_.Await(1), ElementsAre("passes"));
}

TEST(RetryingKeysTest, HealthyKeysGoOnBesideThousandsThatRetry) {
  constexpr int kKeys = 3000;
  const BrokerProcess broker(R"(
    broker.cache_size = "64KiB"
    application = [{ name = "Jobs", retry = { first = "1h", max = "1h" } }])");
  const Client shop = Connect(broker.address(), "Shop");
  std::vector<Call<std::string>> calls;
  for (const char* payload : {"failing", "behind"}) {
    for (const std::string& key : Numbered("k", kKeys))
      calls.push_back(shop.Start("Jobs", {.payload = payload}, {.key = key}));
  }
  SendAll(shop, "Jobs", Numbered("healthy", 100), {.key = "healthy"});
  const Operator ops(broker.address());
  ops.AwaitTrace(calls.front().id(), Report::NO_INSTANCE);

  const Worker worker(broker.address(), "Jobs",
                      [](Context&, const std::string& job) -> absl::StatusOr<std::string> {
                        if (job == "failing") return absl::UnavailableError("not now");
                        return "";
                      });
  Texts handled = worker.Await(kKeys + 100);
  EXPECT_EQ(std::erase(handled, "failing"), kKeys);
  EXPECT_EQ(handled, Numbered("healthy", 100));
  EXPECT_EQ(ops.AwaitTrace(calls.front().id(), Report::RETRYING).last_error().message(), "not now");
  ops.AwaitTrace(calls.back().id(), Report::BEHIND_KEY);
}

class UnknownNameTest : public ::testing::Test {
 protected:
  static std::string Config() {
    std::string config = "[[application]]\nname = 'Tracking'\n";
    for (const char* prefix : {"Service", "Warehouse"}) {
      for (const std::string& name : Numbered(prefix, 1000))
        absl::StrAppend(&config, "[[application]]\nname = '", name, "'\n");
    }
    return config;
  }

  const BrokerProcess broker_{Config()};
  const Client shop_ = Connect(broker_.address(), "Shop");
};

TEST_F(UnknownNameTest, AmongThousandsANearOneIsSuggested) {
  for (const char* typo : {"Trackng", "Trakcing", "Trackings", "tracking", "Rtacking"})
    EXPECT_THAT(shop_.Send(typo, ""), Fails(kNotFound, "did you mean \"Tracking\"")) << typo;
}

}  // namespace
}  // namespace waybill::faults
