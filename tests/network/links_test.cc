// Links that fail, change and fill up, and the paths over them.

#include "tests/network/fixture.h"

namespace waybill::network_test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAreArray;

using LinksTest = NetworkTest;

// Sends until the broker refuses, and gives what it accepted.
Texts SendUntilRefused(const Client& client, const Address& to, int first = 0) {
  constexpr int kFarTooMany = 5000;
  Texts accepted;
  for (const std::string& number : Numbers(kFarTooMany, first)) {
    const absl::StatusOr<MessageId> sent = client.Send(to, number);
    if (!sent.ok()) {
      EXPECT_THAT(sent, IsRefused(kResourceExhausted, "transit_size"));
      return accepted;
    }
    accepted.push_back(number);
  }
  ADD_FAILURE() << "the broker never refused";
  return accepted;
}

TEST_F(LinksTest, BothEndsDial) {
  At("a").DeclareNeighbour("b", At("b").address());
  At("b").DeclareNeighbour("a", At("a").address());
  StartAll();
  const Receiver till(At("b"), "Till");
  SendAll(At("a").Connect(), "Till@b", Numbers(100));
  EXPECT_EQ(till.Await(100), Numbers(100));
}

TEST_F(LinksTest, FleetAdmitsItsMembersOnlyAndRemembersThem) {
  Site& hub = At("hub");
  hub.DeclareNeighbour("shop-*");
  for (const char* shop : {"shop-1", "shop-2"}) At(shop).DeclareNeighbour("hub", hub.address());
  StartAll();
  const Receiver till(At("shop-2"), "Till");
  EXPECT_EQ(Must(At("shop-1").Connect().Request("Till@shop-2", "x")), "x at shop-2");

  Site stranger("kiosk-1");
  stranger.DeclareNeighbour("hub", hub.address());
  stranger.Start();
  EXPECT_TRUE(Eventually([&] {
    return LinkIn(stranger.Status(), "hub").last_error().find("declares no link") != std::string::npos;
  }));
  EXPECT_THAT(hub.Connect().Send("Till@shop-3", "x"), IsRefused(kNotFound, "shop-1, shop-2"));

  At("shop-1").Stop();
  hub.Stop();
  hub.Start();
  Must(hub.Connect().Send("Till@shop-1", "while away"));
  At("shop-1").Start();
  EXPECT_THAT(Receiver(At("shop-1"), "Till").Await(1), ElementsAre("while away"));
}

TEST_F(LinksTest, MessagesGoAroundALinkThatIsDownButKeyedOnesWait) {
  LinkProxy& shortcut = Join("a", "d");
  Join("a", "b");
  Join("b", "c");
  Join("c", "d");
  StartAll();
  const Receiver till(At("d"), "Till");
  const Client client = At("a").Connect();
  Must(client.Send("Till@d", "before"));
  EXPECT_THAT(NodesOf(till.EnvelopeOf("before").trail), ElementsAre("a", "d"));
  AwaitNoBacklog();

  shortcut.Cut();
  AwaitNextNode("a", "d", "b");
  AwaitNextNode("b", "d", "c");
  const MessageId keyed = Must(client.Send("Till@d", "keyed", {.key = "k"}));
  Must(client.Send("Till@d", "around"));
  EXPECT_THAT(NodesOf(till.EnvelopeOf("around").trail), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(client.Request("Till@d", "direct", {.key = "k"}), IsOk());
  EXPECT_EQ(AwaitState("a", keyed, "a", Report::LINK_DOWN).next_node(), "d");

  shortcut.Repair();
  EXPECT_THAT(NodesOf(till.EnvelopeOf("keyed").trail), ElementsAre("a", "d"));
}

// How a connection is spoilt.
struct HalfOpen {
  const char* name;
  void (LinkProxy::*spoil)();
  absl::Duration listener_timeout;
};

void PrintTo(const HalfOpen& half_open, std::ostream* out) { *out << half_open.name; }

class HalfOpenTest : public NetworkTest, public ::testing::WithParamInterface<HalfOpen> {};

TEST_P(HalfOpenTest, IsReplacedAndLosesNothing) {
  LinkProxy& proxy = Join("a", "b");
  At("a").config().heartbeat_timeout = absl::Seconds(1);
  At("b").config().heartbeat_timeout = GetParam().listener_timeout;
  StartAll();
  const Receiver at_a(At("a"), "Till");
  const Receiver at_b(At("b"), "Till");
  const int connections = proxy.connections();

  (proxy.*GetParam().spoil)();
  SendAll(At("a").Connect(), "Till@b", Numbers(200));
  SendAll(At("b").Connect(), "Till@a", Numbers(200));

  AwaitNoBacklog();
  EXPECT_EQ(at_a.Await(200), Numbers(200));
  EXPECT_EQ(at_b.Await(200), Numbers(200));
  EXPECT_GT(proxy.connections(), connections);
}

// A listener that would wait an hour shows that the new connection replaces the old one.
INSTANTIATE_TEST_SUITE_P(
    Links, HalfOpenTest,
    ::testing::Values(HalfOpen{"NeitherSeesTheClose", &LinkProxy::Swallow, absl::Hours(1)},
                      HalfOpen{"OnlyTheDiallerSees", &LinkProxy::CloseForDiallerOnly, absl::Hours(1)},
                      HalfOpen{"OnlyTheListenerSees", &LinkProxy::CloseForListenerOnly, absl::Seconds(1)}),
    [](const auto& test) { return test.param.name; });

TEST_F(LinksTest, ListenerNoticesADiallerThatFellSilent) {
  LinkProxy& proxy = Join("a", "b");
  At("b").config().heartbeat_timeout = absl::Seconds(1);
  StartAll();
  proxy.Swallow();
  At("a").Stop();
  AwaitReachable("b", "a", false);
  EXPECT_THAT(At("b").Connect().Request("Till@a", "x"), IsRefused(kUnavailable, "is down"));
}

// Four nodes in a ring are a diamond.
class RingTest : public NetworkTest, public ::testing::WithParamInterface<int> {};

TEST_P(RingTest, FlappingLinksDeliverEachMessageOnceAndComeToRest) {
  const Texts nodes = Numbers(GetParam());
  std::vector<LinkProxy*> proxies;
  proxies.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) proxies.push_back(&Join(nodes[i], nodes[(i + 1) % nodes.size()]));
  StartAll();
  const Client client = At("0").Connect();
  constexpr int kRounds = 24;
  constexpr int kEach = 100;
  for (int round = 0; round < kRounds; ++round) {
    const auto under_way = client.Start("Till@2", {.payload = std::to_string(round * kEach)});
    const size_t link = (round + (round / proxies.size())) % proxies.size();
    proxies[link]->Cut();
    SendAll(client, "Till@2", Numbers(kEach - 1, (round * kEach) + 1));
    Must(under_way.Accepted(kPatience));
    const int connections = proxies[link]->connections();
    proxies[link]->Repair();
    ASSERT_TRUE(Eventually([&] { return proxies[link]->connections() > connections; }));
  }

  const Receiver till(At("2"), "Till");
  till.Await(size_t{kRounds} * kEach);
  AwaitNoBacklog();
  ASSERT_TRUE(Eventually([&] { return ApplicationIn(At("2").Status(), "Till").messages() == 0; }));
  Texts arrived = till.payloads();
  Texts sent = Numbers(kRounds * kEach);
  std::ranges::sort(arrived);
  std::ranges::sort(sent);
  EXPECT_EQ(arrived, sent);
  for (const std::string& node : nodes) EXPECT_THAT(At(node).Status().transits(), IsEmpty()) << node;
}

INSTANTIATE_TEST_SUITE_P(Links, RingTest, ::testing::Values(4, 5));

// The parameter says whether the node gets an old copy of its store, or none.
class LostStoreTest : public NetworkTest, public ::testing::WithParamInterface<bool> {};

TEST_P(LostStoreTest, NewMessagesArriveBothWaysAndTheNeighbourRaisesAnAlarm) {
  LinkProxy& proxy = Join("a", "b");
  StartAll();
  const auto exchange = [&](int count, int first) {
    SendAll(At("a").Connect(), "Till@b", Numbers(count, first));
    SendAll(At("b").Connect(), absl::StrCat("Till", first, "@a"), Numbers(count, first));
  };
  exchange(100, 0);
  AwaitNoBacklog();
  At("a").Stop();
  const store::Batch backup = GetParam() ? At("a").Backup() : store::Batch();
  At("a").Start();
  exchange(100, 100);
  AwaitNoBacklog();

  proxy.Cut();
  At("a").Stop();
  At("a").Restore(backup);
  At("a").Start();
  exchange(150, 200);
  proxy.Repair();

  AwaitNoBacklog();
  EXPECT_EQ(Receiver(At("b"), "Till").Await(350), Numbers(350));
  EXPECT_EQ(Receiver(At("a"), "Till200").Await(150), Numbers(150, 200));
  EXPECT_TRUE(Eventually([&] { return !At("b").Status().alarms().empty(); }));
  EXPECT_THAT(At("b").Status().alarms(), Contains(HasSubstr("node \"a\"")));
}

INSTANTIATE_TEST_SUITE_P(Links, LostStoreTest, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Restored" : "Wiped"; });

TEST_F(LinksTest, DeadShopFillsItsOwnQuotaAndStallsNoOther) {
  Join("edge", "hub");
  LinkProxy& dead = Join("shop-1", "hub");
  Join("shop-2", "hub");
  for (const char* node : {"edge", "hub"}) At(node).settings().transit_bytes = 10'000;
  StartAll();
  dead.Cut();
  AwaitReachable("edge", "shop-1", false);
  const Client client = At("edge").Connect();
  const Texts waiting = SendUntilRefused(client, "Till@shop-1");

  const Receiver alive(At("shop-2"), "Till");
  for (const std::string& number : Numbers(200))
    ASSERT_THAT(client.Request("Till@shop-2", number, {.delivery = Delivery::kPersistent}), IsOk());

  dead.Repair();
  EXPECT_EQ(Receiver(At("shop-1"), "Till").Await(waiting.size()), waiting);
}

TEST_F(LinksTest, FullQueueAtTheFarEndHoldsTheSenderBackAndResumes) {
  Join("edge", "hub");
  Join("hub", "shop");
  At("shop").DeclareApplication("Till").set_max_messages(10);
  At("shop").DeclareApplication("Other");
  for (const char* node : {"edge", "hub"}) At(node).settings().transit_bytes = 10'000;
  StartAll();
  const Client client = At("edge").Connect();
  const Texts accepted = SendUntilRefused(client, "Till@shop");
  EXPECT_LT(ApplicationIn(At("shop").Status(), "Till").messages(), accepted.size());
  const Receiver other(At("shop"), "Other");
  EXPECT_THAT(client.Request("Other@shop", "x", {.delivery = Delivery::kPersistent}), IsOk());

  const Receiver till(At("shop"), "Till");
  EXPECT_EQ(till.Await(accepted.size()), accepted);
  AwaitNoBacklog();
  EXPECT_THAT(client.Request("Till@shop", "more", {.delivery = Delivery::kPersistent}), IsOk());
}

TEST_F(LinksTest, AddedNodesAndLinksApplyAtOnceAndOutlastARestart) {
  Site& a = At("a");
  Site& b = At("b");
  a.Start();
  b.Start();
  const Receiver till(b, "Till");
  Must(Ask(a, absl::StrCat("add_node { name: 'b' address: '", b.address(), "' links: 'a' }")));
  Must(a.Connect().Send("Till@b", "early"));
  Must(Ask(b, "link { to: 'a' }"));
  EXPECT_THAT(till.Await(1), ElementsAre("early"));

  a.Stop();
  a.Start();
  AwaitReachable("a", "b");
  Must(Ask(a, "remove_node: 'b'"));
  EXPECT_THAT(a.Connect().Send("Till@b", "x"), IsRefused(kNotFound, "no node"));
  AwaitReachable("b", "a", false);
  EXPECT_THAT(Ask(a, "remove_node: 'b'"), Fails(kNotFound, "\"b\""));
}

TEST_F(LinksTest, ReloadedFileChangesLinksThatTheAdminApiCannot) {
  Join("a", "b");
  StartAll();
  EXPECT_THAT(Ask(At("a"), "link { to: 'b' remove: true }"),
              Fails(kFailedPrecondition, "configuration file"));
  EXPECT_THAT(Ask(At("a"), "remove_node: 'b'"), Fails(kFailedPrecondition, "configuration file"));

  Join("b", "c");
  At("b").Reload();
  At("c").Start();
  AwaitNextNode("a", "c", "b");

  At("b").settings().nodes.pop_back();
  At("b").Reload();
  AwaitReachable("a", "c", false);
}

TEST_F(LinksTest, RemovedLinkHandsItsWaitingMessagesToAnotherPath) {
  LinkProxy& doomed = Join("a", "c");
  LinkProxy& detour = Join("a", "b");
  Join("b", "c");
  StartAll();
  doomed.Cut();
  detour.Cut();
  AwaitReachable("a", "c", false);
  SendAll(At("a").Connect(), "Till@c", Numbers(100), {.key = "k"});
  SendAll(At("a").Connect(), "Other@c", Numbers(100));

  At("a").settings().nodes.erase(At("a").settings().nodes.begin());
  At("a").Reload();
  detour.Repair();

  EXPECT_EQ(Receiver(At("c"), "Till").Await(100), Numbers(100));
  EXPECT_EQ(Receiver(At("c"), "Other").Await(100), Numbers(100));
}

TEST_F(LinksTest, RemovedOnlyLinkKeepsItsMessagesUntilItIsBack) {
  LinkProxy& proxy = Join("a", "b");
  At("a").config().heartbeat_timeout = absl::Hours(1);
  StartAll();
  const Client client = At("a").Connect();
  proxy.Swallow();
  const MessageId on_the_link = Must(client.Send("Till@b", "on the link"));
  proxy.Cut();
  AwaitReachable("a", "b", false);
  const MessageId waiting = Must(client.Send("Till@b", "waiting"));

  const std::vector<admin::NodeSettings> declared = std::exchange(At("a").settings().nodes, {});
  At("a").Reload();
  EXPECT_THAT(AwaitState("a", on_the_link, "a", Report::DEAD).last_error().message(),
              HasSubstr("may have arrived"));
  AwaitState("a", waiting, "a", Report::NO_PATH);

  At("a").settings().nodes = declared;
  At("a").Reload();
  proxy.Repair();
  EXPECT_EQ(Must(Ask(At("a"), "retry_dead {}")).affected(), 1);
  EXPECT_THAT(Receiver(At("b"), "Till").Await(2), UnorderedElementsAreArray({"waiting", "on the link"}));
}

}  // namespace
}  // namespace waybill::network_test
