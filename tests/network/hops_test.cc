// Calls of every kind along a chain: edge - hub - depot - shop.

#include <optional>

#include "story.waybill.h"
#include "tests/network/fixture.h"
#include "waybill/builtin.pb.h"

namespace waybill::network_test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class HopsTest : public NetworkTest {
 protected:
  void CutLastLink() {
    last_link_.Cut();
    AwaitReachable("edge", "shop", false);
  }

  // Messages cross the first link with the dialling, and the others against it.
  LinkProxy& first_link_ = Join("edge", "hub");
  LinkProxy& middle_link_ = Join("depot", "hub");
  LinkProxy& last_link_ = Join("shop", "depot");
  Site& edge_ = At("edge");
  Site& shop_ = At("shop");
};

class EchoDesk final : public story::DeskSkeleton {
  absl::StatusOr<story::Note> Ask(Context& /*context*/, const story::Note& note) override { return note; }
};

TEST_F(HopsTest, EveryRuleCarriesRepliesAndErrorsBothWays) {
  StartAll();
  const Receiver at_shop(shop_, "Till");
  const Receiver at_edge(edge_, "Till");
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient, Delivery::kDirect}) {
    SCOPED_TRACE(static_cast<int>(delivery));
    EXPECT_EQ(Must(edge_.Connect().Request("Till@shop", "out", {.delivery = delivery})), "out at shop");
    EXPECT_EQ(Must(shop_.Connect().Request("Till@edge", "back", {.delivery = delivery})), "back at edge");
    const absl::Status error = edge_.Connect().Request("Till@shop", "bad", {.delivery = delivery}).status();
    EXPECT_THAT(error, Fails(kInvalidArgument, "that is bad"));
    EXPECT_THAT(error, FailsHaving(Progress::kRan));
  }
  EXPECT_THAT(at_shop.payloads(), ElementsAre("out", "bad", "out", "bad", "out", "bad"));
}

TEST_F(HopsTest, MessageKeepsItsEnvelopeAndGainsATrail) {
  StartAll();
  const Receiver till(shop_, "Till");
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient, Delivery::kDirect}) {
    const std::string payload = absl::StrCat("rule ", static_cast<int>(delivery));
    const MessageId id = Must(edge_.Connect("Web").Send(
        "Till@shop", payload, {.delivery = delivery, .key = "k", .headers = {{"tenant", "\xff"}}}));
    const Context::Envelope envelope = till.EnvelopeOf(payload);
    EXPECT_EQ(envelope.id, id);
    EXPECT_EQ(envelope.caller.ToString(), "Web@edge");
    EXPECT_EQ(envelope.delivery, delivery);
    EXPECT_EQ(envelope.key, "k");
    EXPECT_EQ(envelope.headers.at("tenant"), "\xff");
    ASSERT_THAT(NodesOf(envelope.trail), ElementsAre("edge", "hub", "depot", "shop"));
    EXPECT_EQ(envelope.trail.front().arrived_at, envelope.accepted_at);
    EXPECT_GT(envelope.accepted_at, absl::UnixEpoch());
    for (size_t i = 0; i + 1 < envelope.trail.size(); ++i) {
      EXPECT_LE(envelope.trail[i].arrived_at, envelope.trail[i].departed_at);
      EXPECT_LE(envelope.trail[i].departed_at, envelope.trail[i + 1].arrived_at);
    }
    EXPECT_EQ(envelope.trail.back().departed_at, std::nullopt);
  }
}

TEST_F(HopsTest, LargePayloadCrossesAndReturns) {
  StartAll();
  const Receiver till(shop_, "Till");
  const std::string payload(size_t{12} << 20, 'x');
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kDirect})
    EXPECT_TRUE(Must(edge_.Connect().Request("Till@shop", payload, {.delivery = delivery})) ==
                payload + " at shop");
}

TEST_F(HopsTest, ResultWaitsOutAnOutageAndCanBeFetchedFromAnyNode) {
  StartAll();
  const Client client = edge_.Connect();
  const auto call = client.Start("Till@shop", {.payload = "order", .wants_result = true});
  const MessageId id = Must(call.Accepted(kPatience));
  AwaitState("edge", id, "shop", Report::NO_INSTANCE);
  const Client at_hub = At("hub").Connect();
  const auto early = at_hub.Attach(id);

  last_link_.Cut();
  const Receiver till(shop_, "Till");
  ASSERT_TRUE(Eventually([&] { return ApplicationIn(shop_.Status(), "Till").handled() == 1; }));
  last_link_.Repair();

  EXPECT_EQ(Must(early.Result(kPatience)), "order at shop");
  AwaitReachable("shop", "edge");
  for (const char* node : {"edge", "depot", "shop"}) {
    const Client late = At(node).Connect();
    EXPECT_EQ(Must(late.Attach(id).Result(kPatience)), "order at shop") << node;
    EXPECT_THAT(late.Attach(MessageId("edge", 1, 1)).Result(kPatience), Fails(kNotFound, "")) << node;
  }
}

TEST_F(HopsTest, FaultReachesAnApplicationOnAnotherNode) {
  shop_.DeclareApplication("Till").set_faults("Alerts@edge");
  StartAll();
  const Receiver till(shop_, "Till");
  const Receiver alerts(edge_, "Alerts");
  const MessageId id = Must(At("hub").Connect().Send("Till@shop", "bad"));

  Fault fault;
  ASSERT_TRUE(fault.ParseFromString(alerts.Await(1).at(0)));
  EXPECT_EQ(fault.id(), id.ToString());
  EXPECT_EQ(fault.letter().node(), "shop");
  EXPECT_EQ(fault.letter().message().payload(), "bad");
}

TEST_F(HopsTest, ExpiryOnTheWayAnswersTheCaller) {
  StartAll();
  CutLastLink();
  const absl::Status error =
      edge_.Connect()
          .Request("Till@shop", "late", {.delivery = Delivery::kPersistent, .ttl = absl::Milliseconds(300)})
          .status();
  EXPECT_THAT(error, Fails(kDeadlineExceeded, "expired"));
}

TEST_F(HopsTest, NodesApplicationsAndSchemasAreLearnedAndRemembered) {
  StartAll();
  EchoDesk desk;
  ServiceApplication office("Office", {.broker = shop_.address()});
  Must(office.Add(desk).Start());
  story::Note note;
  note.set_text("hello");
  EXPECT_EQ(Must(story::DeskProxy(edge_.Connect(), "Office@shop").Ask(note)).text(), "hello");
  const std::string ask_schema = "schema { address: 'Office@shop' }";
  ASSERT_TRUE(Eventually(
      [&] { return Ask(edge_, ask_schema).ok() && !NodeIn(edge_.Status(), "shop").applications().empty(); }));

  first_link_.Cut();
  edge_.Stop();
  edge_.Start();

  const admin::KnownNode remembered = NodeIn(edge_.Status(), "shop");
  EXPECT_FALSE(remembered.reachable());
  EXPECT_THAT(remembered.links(), ElementsAre("depot"));
  EXPECT_THAT(remembered.applications(), Contains("Office"));
  EXPECT_THAT(Must(Ask(edge_, ask_schema)).schema().DebugString(), HasSubstr("waybill.story.Desk"));
  Must(edge_.Connect().Send("Till@shop", "while apart"));
  first_link_.Repair();
  EXPECT_THAT(Receiver(shop_, "Till").Await(1), ElementsAre("while apart"));
}

TEST_F(HopsTest, DirectCallSaysWhereItStopped) {
  StartAll();
  const Client client = edge_.Connect();
  const CallOptions patient{.timeout = absl::Hours(1)};
  EXPECT_THAT(client.Request("Till@shop", "x", patient), IsRefused(kUnavailable, "\"shop\""));
  CutLastLink();
  EXPECT_THAT(client.Request("Till@shop", "x", patient),
              IsRefused(kUnavailable, R"(the link from "depot" to "shop" is down)"));
}

TEST_F(HopsTest, DirectCallWhoseLinkIsCutMayHaveRun) {
  StartAll();
  const Client till = shop_.Connect("Till");
  ASSERT_THAT(till.Receive(absl::ZeroDuration()), Fails(kDeadlineExceeded, ""));
  ASSERT_TRUE(Eventually([&] { return ApplicationIn(shop_.Status(), "Till").instances() == 1; }));
  const Client client = edge_.Connect();
  const auto call = client.Start("Till@shop", {.wants_result = true, .delivery = Delivery::kDirect});
  const Received held = Must(till.Receive(kPatience));

  middle_link_.Cut();

  EXPECT_THAT(call.Result(kPatience), Fails(kUnavailable, R"(from "hub" to "depot")"));
  EXPECT_THAT(call.Result(kPatience), FailsHaving(Progress::kMayHaveRun));
  EXPECT_TRUE(Eventually([&] { return held.context().cancelled(); }));
}

TEST_F(HopsTest, FollowShowsEachNodeAndNamesTheOneOutOfReach) {
  StartAll();
  const Receiver till(shop_, "Till");
  const MessageId id = Must(edge_.Connect().Send("Till@shop", "x"));
  AwaitState("edge", id, "shop", Report::HANDLED);
  AwaitNoBacklog();
  for (const char* node : {"edge", "depot", "shop"}) {
    const Journey journey = Must(Admin(At(node).Connect()).Follow(id));
    EXPECT_THAT(NodesOf(journey), ElementsAre("edge", "hub", "depot", "shop")) << node;
    EXPECT_THAT(journey.unreachable, IsEmpty()) << node;
  }

  CutLastLink();
  const Journey journey = Must(Admin(edge_.Connect()).Follow(id));
  EXPECT_THAT(NodesOf(journey), ElementsAre("edge", "hub", "depot"));
  ASSERT_EQ(journey.unreachable.size(), 1);
  EXPECT_EQ(journey.unreachable[0].node, "shop");
}

TEST_F(HopsTest, FollowWorksBackwardsWhenTheOriginIsOutOfReach) {
  StartAll();
  const MessageId id = Must(edge_.Connect().Send("Till@shop", "x"));
  AwaitState("edge", id, "shop", Report::NO_INSTANCE);
  AwaitNoBacklog();
  first_link_.Cut();
  AwaitReachable("shop", "edge", false);

  const Journey journey = Must(Admin(shop_.Connect()).Follow(id));
  EXPECT_THAT(NodesOf(journey), ElementsAre("hub", "depot", "shop"));
  ASSERT_EQ(journey.unreachable.size(), 1);
  EXPECT_EQ(journey.unreachable[0].node, "edge");
}

TEST_F(HopsTest, MessagesGoAsFarAsTheyCanAndStatusShowsThem) {
  StartAll();
  CutLastLink();
  const MessageId id = Must(edge_.Connect().Send("Till@shop", "12345"));
  EXPECT_EQ(AwaitState("edge", id, "depot", Report::LINK_DOWN).next_node(), "shop");

  const admin::LinkStatus link = LinkIn(Must(Ask(edge_, "status {} node: 'depot'")).status(), "shop");
  EXPECT_FALSE(link.up());
  EXPECT_EQ(link.messages(), 1);
  EXPECT_EQ(link.bytes(), 5);
}

TEST_F(HopsTest, UnknownNodeIsRefusedWithTheKnownNames) {
  StartAll();
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient, Delivery::kDirect}) {
    const auto sent = edge_.Connect().Send("Till@shpo", "x", {.delivery = delivery});
    EXPECT_THAT(sent, IsRefused(kNotFound, "depot, edge, hub, shop"));
    EXPECT_THAT(sent, Fails(kNotFound, R"(did you mean "shop")"));
  }
}

TEST_F(HopsTest, HopLimitStopsAMessageThatWouldGoFurther) {
  for (const char* node : {"edge", "hub", "depot", "shop"}) At(node).settings().hop_limit = 2;
  StartAll();
  const Receiver near(At("depot"), "Till");
  const Receiver far(shop_, "Till");
  const Client client = edge_.Connect();
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kDirect}) {
    EXPECT_THAT(client.Request("Till@depot", "x", {.delivery = delivery}), IsOk());
    EXPECT_THAT(client.Request("Till@shop", "x", {.delivery = delivery}),
                Fails(kFailedPrecondition, R"(node "depot", at the limit of 2 hops)"));
  }
  EXPECT_EQ(Must(Ask(At("depot"), "list_dead {}")).messages_size(), 1);
  EXPECT_THAT(far.payloads(), IsEmpty());
}

TEST_F(HopsTest, ApplicationWithOneHomeNeedsNoNodeInItsAddress) {
  for (const char* node : {"edge", "shop"}) At(node).DeclareApplication("Till").add_nodes("shop");
  edge_.DeclareApplication("Sender");
  StartAll();
  const Receiver till(shop_, "Till");
  EXPECT_EQ(Must(edge_.Connect().Request("Till", "x")), "x at shop");
}

TEST_F(HopsTest, MissingApplicationMakesADeadLetterThatTheSenderFinds) {
  shop_.DeclareApplication("Till");
  StartAll();
  const Receiver till(shop_, "Till");
  const Client client = edge_.Connect();
  const MessageId id = Must(client.Send("Tlil@shop", "lost"));
  Must(client.Send("Till@shop", "behind"));

  const Report letter = AwaitState("edge", id, "shop", Report::DEAD);
  EXPECT_EQ(letter.reason(), Report::UNROUTABLE);
  EXPECT_THAT(letter.last_error().message(), HasSubstr(R"(did you mean "Till")"));
  EXPECT_THAT(till.Await(1), ElementsAre("behind"));
  EXPECT_THAT(client.Request("Tlil@shop", "x", {.delivery = Delivery::kPersistent}),
              Fails(kNotFound, "Tlil"));
}

TEST_F(HopsTest, SmallerSizeLimitMakesADeadLetterThatTheSenderFinds) {
  shop_.settings().max_message_bytes = 1000;
  StartAll();
  const Receiver till(shop_, "Till");
  const Client client = edge_.Connect();
  const MessageId over = Must(client.Send("Till@shop", std::string(1001, 'x'), {.key = "k"}));
  const MessageId far_over = Must(client.Send("Till@shop", std::string(20 << 20, 'x'), {.key = "k"}));
  Must(client.Send("Till@shop", "behind", {.key = "k"}));

  EXPECT_THAT(till.Await(1), ElementsAre("behind"));
  EXPECT_THAT(AwaitState("edge", over, "shop", Report::DEAD).last_error().message(), HasSubstr("1000"));
  EXPECT_THAT(AwaitState("edge", far_over, "depot", Report::DEAD).last_error().message(), HasSubstr("1000"));
  EXPECT_THAT(client.Request("Till@shop", std::string(1001, 'x')), FailsHaving(Progress::kDidNotRun));
}

}  // namespace
}  // namespace waybill::network_test
