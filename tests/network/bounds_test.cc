// What keeps handlers, events and answers from growing without end, or waiting for ever.

#include <algorithm>
#include <atomic>
#include <optional>

#include "tests/network/fixture.h"
#include "waybill/testing/test_context.h"

namespace waybill::network_test {
namespace {

using BoundsTest = NetworkTest;

TEST_F(BoundsTest, AHandlersTransientSendsStopAtTheReserve) {
  Site& site = At("a");
  site.settings().transient_bytes = 100'000;
  site.Start();
  SendAll(site.Connect(), "Mill", Numbers(200));
  const Client mill = site.Connect("Mill");
  std::atomic<int> runs = 0;
  ASSERT_THAT(mill.OnMessage([&](Context& context, const std::string&) {
    context.Send("Silo", std::string(10'000, 'x'), {.delivery = Delivery::kTransient});
    return std::to_string(++runs);
  }),
              IsOk());

  // Each has run twice, so the broker has decided on every first outcome.
  ASSERT_TRUE(Eventually([&] { return runs >= 300; }));
  const admin::NodeStatus status = site.Status();
  EXPECT_LT(ApplicationIn(status, "Silo").messages(), 200);
  EXPECT_EQ(ApplicationIn(status, "Silo").messages() + ApplicationIn(status, "Mill").messages(), 200);
}

TEST_F(BoundsTest, EventsForAnOfflineNodeMeetItsQuotaAndLeaveOtherSendsAlone) {
  Join("shop", "hub");
  At("hub").settings().transit_bytes = 2000;
  At("shop").DeclareApplication("Till").add_subscribe("prices");
  StartAll();
  const Client office = At("hub").Connect();
  ASSERT_TRUE(Eventually([&] { return Must(office.Publish("prices", "first")).subscribers == 1; }));
  At("shop").Stop();

  absl::Status refusal;
  for (int i = 0; i < 100 && refusal.ok(); ++i) refusal = office.Publish("prices", "more").status();
  EXPECT_THAT(refusal, IsRefused(kResourceExhausted, "transit_size"));
  EXPECT_THAT(office.Send("Books", "x"), IsOk());

  At("shop").Start();
  EXPECT_TRUE(Eventually([&] { return office.Publish("prices", "again").ok(); }));
}

// The shop publishes while it is offline, so it cannot hear in time that the events will not fit.
class EventBacklogTest : public NetworkTest {
 protected:
  static constexpr int kClicks = 30;

  static std::string Click() { return std::string(100'000, 'c'); }

  void PublishOffline(LinkProxy& link, Delivery delivery = Delivery::kPersistent) {
    At("hub").settings().transit_bytes = 10'000;
    At("hub").DeclareApplication("Billing").add_subscribe("orders");
    StartAll();
    shop_ = At("shop").Connect();
    ASSERT_TRUE(Eventually([&] { return Must(shop_->Publish("orders", "first")).subscribers == 1; }));
    ASSERT_TRUE(Eventually([&] { return Must(shop_->Publish("clicks", "first")).subscribers == 1; }));
    link.Cut();
    AwaitReachable("shop", "hub", false);
    for (int i = 0; i < kClicks; ++i) Must(shop_->Publish("clicks", Click(), {.delivery = delivery}));
    Must(shop_->Publish("orders", "behind the clicks"));
  }

  void ExpectThatOnlyClicksWait() {
    EXPECT_THAT(Receiver(At("hub"), "Billing").Await(2),
                ::testing::ElementsAre("first", "behind the clicks"));
    absl::Status refusal;
    EXPECT_TRUE(Eventually([&] { return !(refusal = shop_->Publish("clicks", "more").status()).ok(); }));
    EXPECT_THAT(refusal, IsRefused(kResourceExhausted, "Analytics"));
    EXPECT_THAT(shop_->Publish("orders", "later"), IsOk());
  }

  void ExpectAllClicksAt(const std::string& node) {
    const Receiver analytics(At(node), "Analytics");
    EXPECT_TRUE(Eventually([&] { return std::ranges::count(analytics.payloads(), Click()) == kClicks; }));
  }

  void DeclareFullSubscriber() {
    admin::ApplicationSettings& analytics = At("hub").DeclareApplication("Analytics");
    analytics.add_subscribe("clicks");
    analytics.set_max_messages(1);
  }

  std::optional<Client> shop_;
};

TEST_F(EventBacklogTest, ForAFullSubscriberDelaysNoOtherTopic) {
  DeclareFullSubscriber();
  LinkProxy& link = Join("shop", "hub");
  PublishOffline(link);
  link.Repair();
  ExpectThatOnlyClicksWait();
  ExpectAllClicksAt("hub");
}

TEST_F(EventBacklogTest, OfMoreTransientEventsThanFitInMemoryDelaysNoPersistentOne) {
  DeclareFullSubscriber();
  At("hub").settings().transient_bytes = 15 * Click().size();
  LinkProxy& link = Join("shop", "hub");
  PublishOffline(link, Delivery::kTransient);
  link.Repair();
  ExpectThatOnlyClicksWait();
  ExpectAllClicksAt("hub");
}

TEST_F(EventBacklogTest, ForAnOfflineNodeBeyondARelayDelaysNoOtherTopic) {
  At("office").DeclareApplication("Analytics").add_subscribe("clicks");
  LinkProxy& office_link = Join("office", "hub");
  LinkProxy& link = Join("shop", "hub");
  PublishOffline(link);
  office_link.Cut();
  AwaitReachable("hub", "office", false);
  link.Repair();
  ExpectThatOnlyClicksWait();
  office_link.Repair();
  ExpectAllClicksAt("office");
}

TEST_F(BoundsTest, AFullSubscribersTransientEventsAreRefusedLongBeforeTheirQuota) {
  Join("shop", "hub");
  At("hub").settings().transient_bytes = 1'000'000;
  admin::ApplicationSettings& analytics = At("hub").DeclareApplication("Analytics");
  analytics.add_subscribe("clicks");
  analytics.set_max_messages(1);
  StartAll();
  const Client shop = At("shop").Connect();
  const auto click = [&](size_t bytes) {
    return shop.Publish("clicks", std::string(bytes, 'c'), {.delivery = Delivery::kTransient});
  };
  ASSERT_TRUE(Eventually([&] { return Must(click(0)).subscribers == 1; }));
  Must(click(300'000));

  absl::Status refusal;
  EXPECT_TRUE(Eventually([&] { return !(refusal = click(0).status()).ok(); }));
  EXPECT_THAT(refusal, IsRefused(kResourceExhausted, "overflow/Analytics"));
}

TEST_F(BoundsTest, APartitionedSubscriberThatIsFullRefusesPublishersOnANodeWithoutItsSettings) {
  Join("shop", "hub");
  admin::ApplicationSettings& analytics = At("hub").DeclareApplication("Analytics");
  analytics.add_subscribe("clicks");
  analytics.set_max_messages(3);
  At("hub").settings().transit_bytes = 2000;
  analytics.set_partitions(2);
  analytics.add_nodes("hub");
  StartAll();
  const Client shop = At("shop").Connect();
  const auto click = [&] { return shop.Publish("clicks", "click", {.key = "visitor"}); };
  ASSERT_TRUE(Eventually([&] { return Must(click()).subscribers == 1; }));

  size_t accepted = 0;
  absl::Status refusal;
  EXPECT_TRUE(Eventually([&] {
    ++accepted;
    return !(refusal = click().status()).ok();
  }));
  EXPECT_THAT(refusal, IsRefused(kResourceExhausted, "partitioned subscriber Analytics@hub"));
  const Receiver receiver(At("hub"), "Analytics");
  EXPECT_EQ(receiver.Await(accepted).size(), accepted);
  EXPECT_TRUE(Eventually([&] { return click().ok(); }));
}

TEST_F(BoundsTest, AHandlerThatPublishesToAnOfflineNodeWaitsAtTheQuota) {
  Join("shop", "hub");
  At("hub").settings().transit_bytes = 2000;
  At("shop").DeclareApplication("Till").add_subscribe("prices");
  StartAll();
  const Client office = At("hub").Connect("Office");
  ASSERT_TRUE(Eventually([&] { return Must(office.Publish("prices", "first")).subscribers == 1; }));
  At("shop").Stop();
  AwaitReachable("hub", "shop", false);
  std::atomic<int> runs = 0;
  ASSERT_THAT(office.OnMessage([&](Context& context, const std::string&) {
    context.Publish("prices", std::string(3000, 'p'));
    return std::to_string(++runs);
  }),
              IsOk());

  // A second run of one message shows that its outcome has not committed.
  int sent = 0;
  ASSERT_TRUE(Eventually([&] {
    if (runs > sent) return true;
    if (ApplicationIn(At("hub").Status(), "Office").messages() == 0) {
      ++sent;
      Must(office.Send("Office", "change a price"));
    }
    return false;
  }));
  At("shop").Start();
  EXPECT_TRUE(Eventually([&] { return ApplicationIn(At("hub").Status(), "Office").messages() == 0; }));
}

TEST_F(BoundsTest, AReplyTooLargeForTheWayHomeBecomesAnError) {
  Join("shop", "hub");
  At("shop").settings().max_message_bytes = 1000;
  StartAll();
  const Client printer = At("hub").Connect("Printer");
  ASSERT_THAT(printer.OnMessage([](Context&, const std::string&) { return std::string(200'000, 'x'); }),
              IsOk());

  EXPECT_THAT(At("shop").Connect().Request("Printer@hub", "x", {.delivery = Delivery::kPersistent}),
              Fails(kFailedPrecondition, "the reply is too large"));
}

TEST_F(BoundsTest, NeighboursHearOfARaisedSizeLimit) {
  Join("shop", "hub");
  At("hub").settings().max_message_bytes = 1000;
  StartAll();
  const Client till = At("shop").Connect();
  const std::string large(200'000, 'x');
  ASSERT_THAT(till.Request("Books@hub", large), IsRefused(kInvalidArgument, "limit"));

  At("hub").settings().max_message_bytes = core::kMiB;
  At("hub").Reload();
  const Client books = At("hub").Connect("Books");
  ASSERT_THAT(books.OnMessage([](Context&, const std::string&) { return ""; }), IsOk());
  EXPECT_TRUE(
      Eventually([&] { return till.Send("Books@hub", large, {.delivery = Delivery::kDirect}).ok(); }));
}

TEST_F(BoundsTest, AnApplicationWithStateIsNotRemoved) {
  Site& site = At("a");
  site.Start();
  const Client counter = site.Connect("Counter");
  ASSERT_THAT(counter.OnMessage([](Context& context, const std::string&) {
    context.State<wire::Id>().set_number(1);
    return "";
  }),
              IsOk());
  ASSERT_THAT(site.Connect().Request("Counter", "x", {.key = "k"}), IsOk());
  ASSERT_THAT(counter.Close(), IsOk());

  EXPECT_THAT(Ask(site, "remove_application { name: 'Counter' }"), Fails(kFailedPrecondition, "has state"));
  ASSERT_THAT(Ask(site, "drop_state { application: 'Counter' key: 'k' }"), IsOk());
  EXPECT_THAT(Ask(site, "remove_application { name: 'Counter' }"), IsOk());
}

TEST(TestContextTest, ShowsASendThatTheBrokerWouldRefuse) {
  testing::TestContext context;
  context.Send("Books", "x", {.delivery = Delivery::kDirect});
  EXPECT_THAT(context.misuse(), Fails(kInvalidArgument, "direct call"));
}

TEST_F(BoundsTest, TwoFullNodesThatShipToEachOtherAfterAChangeOfPathsBothGoOn) {
  Join("a", "b");
  Join("b", "c");
  for (const char* node : {"a", "b"}) At(node).settings().transit_bytes = 2000;
  StartAll();
  At("c").Stop();
  AwaitReachable("b", "c", false);
  // One message fills a quota, so all that a holds is in its shipment to b.
  Texts sent;
  for (const char* node : {"b", "a"}) {
    const Client sender = At(node).Connect();
    ASSERT_THAT(sender.Send("Books@c", sent.emplace_back(3000, *node)), IsOk());
    ASSERT_THAT(sender.Send("Books@c", "more"), IsRefused(kResourceExhausted, "transit_size"));
  }

  // Node a still has a shipment for b, whose way to c now leads through a.
  At("b").settings().nodes.pop_back();
  At("c").settings().nodes.clear();
  Join("a", "c");
  At("a").Reload();
  At("b").Reload();
  At("c").Start();
  EXPECT_THAT(Receiver(At("c"), "Books").Await(sent.size()), ::testing::UnorderedElementsAreArray(sent));
}

}  // namespace
}  // namespace waybill::network_test
