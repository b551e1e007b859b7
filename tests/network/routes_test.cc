// Routes at a hub with three spokes: a, b and c.

#include <set>

#include "tests/network/fixture.h"

namespace waybill::network_test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Lt;

class RoutesTest : public NetworkTest {
 protected:
  RoutesTest() {
    Join("b", "hub");
    Join("c", "hub");
    StartAll();
  }

  // Adds or replaces the route "r", given in protobuf's text format.
  void Route(const std::string& route, const std::string& node = "hub") {
    Must(Ask(At(node), absl::StrCat("add_route { name: 'r' ", route, " }")));
  }
  admin::Explanation Explain(const std::string& message) {
    return Must(Ask(hub_, absl::StrCat("explain { ", message, " }"))).explanation();
  }
  // Waits until balancing would pick among exactly these.
  bool Balances(const Texts& addresses) {
    return Eventually([&] {
      Texts eligible;
      const admin::Explanation explanation = Explain("destination: 'Votes'");
      for (const auto& destination : explanation.destinations()) {
        if (destination.eligible()) eligible.push_back(destination.address());
      }
      return eligible == addresses;
    });
  }
  uint64_t Waiting(const std::string& node, std::string_view application = "Votes") {
    AwaitNoBacklog();
    return ApplicationIn(At(node).Status(), application).messages();
  }

  static constexpr const char* kOneToThree =
      "match { to_application: 'Votes' } to { address: '@a' } to { address: '@b' weight: 3 }";

  LinkProxy& link_to_a_ = Join("a", "hub");
  Site& hub_ = At("hub");
};

TEST_F(RoutesTest, EachFilterTakesWhatItNamesAndNothingElse) {
  struct Send {
    std::string node = "hub";
    std::string application = "Web";
    std::string to = "Votes@b";
    std::string method = "tv.Votes/Cast";
    Delivery delivery = Delivery::kPersistent;
  };
  struct Case {
    std::string filters;
    Send taken;
    Send passed;
  };
  const std::vector<Case> cases{
      {"match { to_node: 'b' }", {}, {.to = "Votes@hub"}},
      {"match { to_node: 'this' }", {.to = "Votes"}, {}},
      {"match { to_node: 'h*' }", {.node = "a", .to = "Votes@hub"}, {}},
      {"match { to_application: 'Votes' }", {}, {.to = "Votes2@b"}},
      {"match { from_node: 'a' }", {.node = "a"}, {}},
      {"match { from_node: 'this' }", {}, {.node = "a"}},
      {"match { from_application: 'Web' }", {.node = "a"}, {.application = "Phone"}},
      {"match { delivery: PERSISTENT }", {}, {.delivery = Delivery::kTransient}},
      {"match { delivery: TRANSIENT }", {.delivery = Delivery::kTransient}, {}},
      {"match { delivery: DIRECT }", {.node = "a", .delivery = Delivery::kDirect}, {}},
      {"match { method: 'tv.Votes/Cast' }", {}, {.method = "tv.Votes/CastAll"}},
      {"match { method: 'tv.Votes' }", {}, {.method = "tv.Votes2/Cast"}},
      {"match { from_node: 'a' to_node: 'b' }", {.node = "a"}, {}},
      {"match { from_node: 'c' } match { from_node: 'a' }", {.node = "a"}, {}},
  };
  const Receiver redirected(At("c"), "Audit");
  const Receiver at_hub(hub_, "Votes");
  const Receiver at_b(At("b"), "Votes");
  const Receiver other_at_b(At("b"), "Votes2");
  const auto is_redirected = [&](const Send& send) {
    const Client client = At(send.node).Connect(send.application);
    const RawCall call{
        .method = send.method, .payload = "x", .wants_result = true, .delivery = send.delivery};
    return Must(client.Start(send.to, call).Result(kPatience)) == "x at c";
  };
  for (const Case& test : cases) {
    Route(test.filters + " to { address: 'Audit@c' }");
    EXPECT_TRUE(is_redirected(test.taken)) << test.filters;
    EXPECT_FALSE(is_redirected(test.passed)) << test.filters;
  }
}

TEST_F(RoutesTest, SequentialKeepsToTheWeights) {
  Route(kOneToThree);
  SendAll(hub_.Connect(), "Votes", Numbers(400));
  EXPECT_EQ(Waiting("a"), 100);
  EXPECT_EQ(Waiting("b"), 300);
}

TEST_F(RoutesTest, RandomKeepsNearTheWeights) {
  Route(absl::StrCat(kOneToThree, " distribution: RANDOM"));
  SendAll(hub_.Connect(), "Votes", Numbers(4000));
  // Seven standard deviations either way.
  EXPECT_THAT(Waiting("a"), AllOf(Gt(800), Lt(1200)));
  EXPECT_EQ(Waiting("a") + Waiting("b"), 4000);
}

TEST_F(RoutesTest, KeyKeepsToItsPlaceEvenWhileThatIsDown) {
  Route(kOneToThree);
  const Client client = hub_.Connect();
  const auto send_each_key = [&] {
    for (const std::string& key : Numbers(200)) Must(client.Send("Votes", key, {.key = key}));
  };
  send_each_key();
  const uint64_t keys_at_a = Waiting("a");
  EXPECT_THAT(keys_at_a, AllOf(Gt(25), Lt(75)));
  link_to_a_.Cut();
  AwaitReachable("hub", "a", false);
  send_each_key();
  link_to_a_.Repair();

  ASSERT_EQ(Waiting("a"), 2 * keys_at_a);
  const Texts at_a = Receiver(At("a"), "Votes").Await(2 * keys_at_a);
  EXPECT_EQ(std::set(at_a.begin(), at_a.end()).size(), keys_at_a);
}

TEST_F(RoutesTest, AllGivesEachACopyEvenOneThatIsDown) {
  Route(
      "match { to_application: 'Votes' } distribution: ALL "
      "to { address: '@a' } to { address: '@b' } to { address: 'Audit@this' }");
  link_to_a_.Cut();
  AwaitReachable("hub", "a", false);
  const Client client = hub_.Connect();
  SendAll(client, "Votes", Numbers(50));
  const MessageId id = Must(client.Send("Votes", "50"));
  EXPECT_THAT(client.Request("Votes", "x"), IsRefused(kFailedPrecondition, "several places"));
  link_to_a_.Repair();

  AwaitNoBacklog();
  std::set<std::string> places;
  for (const Report& report : Must(Admin(client).Follow(id)).reports) {
    if (report.state() == Report::NO_INSTANCE) places.insert(report.node());
  }
  EXPECT_THAT(places, ElementsAre("a", "b", "hub"));
  EXPECT_EQ(Receiver(At("a"), "Votes").Await(51), Numbers(51));
  EXPECT_EQ(Receiver(At("b"), "Votes").Await(51), Numbers(51));
  EXPECT_EQ(Receiver(hub_, "Audit").Await(51), Numbers(51));
}

TEST_F(RoutesTest, BalancingPassesOverANodeThatIsDown) {
  Route(kOneToThree);
  link_to_a_.Cut();
  ASSERT_TRUE(Balances({"Votes@b"}));
  SendAll(hub_.Connect(), "Votes", Numbers(40));
  EXPECT_EQ(Waiting("b"), 40);

  link_to_a_.Repair();
  ASSERT_TRUE(Balances({"Votes@a", "Votes@b"}));
  SendAll(hub_.Connect(), "Votes", Numbers(40));
  EXPECT_EQ(Waiting("a"), 10);
}

TEST_F(RoutesTest, BalancingPrefersAPlaceWithAnInstance) {
  Route(kOneToThree);
  {
    const Receiver votes(At("a"), "Votes");
    ASSERT_TRUE(Balances({"Votes@a"}));
    const Client client = hub_.Connect();
    for (int i = 0; i < 8; ++i) EXPECT_EQ(Must(client.Request("Votes", "x")), "x at a");
  }
  EXPECT_TRUE(Balances({"Votes@a", "Votes@b"}));
}

TEST_F(RoutesTest, MessagesWaitWhenEveryPlaceIsDown) {
  Route(kOneToThree);
  for (const char* node : {"a", "b"}) {
    At(node).Stop();
    AwaitReachable("hub", node, false);
  }
  SendAll(hub_.Connect(), "Votes", Numbers(40));
  for (const char* node : {"a", "b"}) At(node).Start();
  EXPECT_EQ(Waiting("a"), 10);
  EXPECT_EQ(Waiting("b"), 30);
}

TEST_F(RoutesTest, FirstRouteAtTheFirstBrokerRewritesOnceAndRepliesAreLeftAlone) {
  Route("match { to_application: 'Votes' } to { address: '@b' }", "a");
  Must(Ask(At("a"), "add_route { name: 'later' match { to_application: 'Votes' } to { address: '@c' } }"));
  Route("match { from_node: 'a' } match { from_node: 'b' } to { address: 'Audit@c' }");
  const Receiver votes(At("b"), "Votes");
  EXPECT_EQ(Must(At("a").Connect().Request("Votes", "x", {.delivery = Delivery::kPersistent})), "x at b");
  EXPECT_EQ(Waiting("c", "Audit"), 0);
}

TEST_F(RoutesTest, RouteAppliesOnItsNodesUntilItIsRemoved) {
  Route(absl::StrCat(kOneToThree, " nodes: 'a'"));
  EXPECT_EQ(Explain("destination: 'Votes'").route(), "");
  Route(absl::StrCat(kOneToThree, " nodes: 'hub'"));
  hub_.Stop();
  hub_.Start();
  EXPECT_EQ(Explain("destination: 'Votes'").route(), "r");
  EXPECT_EQ(Must(Ask(hub_, "list_routes {}")).routes_size(), 1);
  Must(Ask(hub_, "remove_route: 'r'"));
  EXPECT_EQ(Explain("destination: 'Votes'").route(), "");
}

TEST_F(RoutesTest, ExplainShowsPathsAndRefusalsAndSendsNothing) {
  Route(
      "match { from_application: 'Web' from_node: 'c' } to { address: '@b' weight: 2 } to { address: '@zz' }",
      "a");
  const admin::Explanation explanation =
      Must(Ask(At("a"), "explain { source: 'Web@c' destination: 'Votes' }")).explanation();

  EXPECT_EQ(explanation.route(), "r");
  ASSERT_EQ(explanation.destinations_size(), 2);
  const auto& known = explanation.destinations(0);
  EXPECT_EQ(known.address(), "Votes@b");
  EXPECT_EQ(known.weight(), 2);
  EXPECT_TRUE(known.eligible() && known.reachable());
  EXPECT_THAT(known.path(), ElementsAre("hub", "b"));
  EXPECT_FALSE(explanation.destinations(1).eligible());
  EXPECT_THAT(explanation.destinations(1).refusal().message(), HasSubstr("no node \"zz\""));
  EXPECT_EQ(Waiting("b"), 0);
}

}  // namespace
}  // namespace waybill::network_test
