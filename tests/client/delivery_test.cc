// The three delivery rules, raw messages, and payloads of every size.

#include <random>

#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

using ::testing::Field;

constexpr size_t kMiB = size_t{1} << 20;

auto WentAs(Delivery delivery) { return Field(&Context::Envelope::delivery, delivery); }

Client::MessageHandler EchoInto(Journal& journal) {
  return [&journal](Context& context, const std::string& payload) {
    journal.Add(payload, context);
    return payload;
  };
}

std::string Noise(size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

using DeliveryTest = ClientTest;

TEST_F(DeliveryTest, QueuedCallsWaitForTheirReceiver) {
  File("on disk");
  File("in memory", {.delivery = Delivery::kTransient});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("on disk", "in memory"));
  EXPECT_EQ(StatusOfDesk().messages(), 0);
  EXPECT_EQ(StatusOfDesk().handled(), 2);
}

TEST_F(DeliveryTest, OnlyAPersistentCallSurvivesARestart) {
  File("on disk");
  File("in memory", {.delivery = Delivery::kTransient});
  Restart();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("on disk"));
  Restart();
  EXPECT_THAT(HandledWithin(Hours(1)), IsEmpty());
}

TEST_F(DeliveryTest, ADirectCallFailsAtOnceWithoutAnInstanceAndNeverRunsLater) {
  EXPECT_THAT(desk.Ask(NoteOf("early")), IsRefused(kUnavailable, "no instance of application \"Desk\""));
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(desk.Ask(NoteOf("now"))).text(), "re: now");
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("now"));
}

TEST_F(DeliveryTest, ADirectCallIsNeverRetried) {
  const DeskInstance instance = StartDesk(FailOn("x", absl::UnavailableError("busy")));
  EXPECT_THAT(desk.Ask(NoteOf("x")), AllOf(Fails(kUnavailable, "busy"), FailsHaving(Progress::kRan)));
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("x"));
  EXPECT_THAT(DeadLetters(), IsEmpty());
}

TEST_F(DeliveryTest, TheRuleComesFromTheMethodThenTheServiceThenTheReplyType) {
  const Client receiver = Connect("Desk");
  Must(receiver.OnMessage(EchoInto(journal)));
  const PorchProxy porch(shop, "Desk");
  Must(desk.File(NoteOf("")));
  broker.Settle();
  Must(desk.Ask(NoteOf("")));
  Must(desk.Order(NoteOf("")));
  Must(porch.Knock(NoteOf("")));
  Must(porch.Ring(NoteOf("")));
  EXPECT_THAT(journal.envelopes(), ElementsAre(WentAs(Delivery::kPersistent), WentAs(Delivery::kDirect),
                                               WentAs(Delivery::kPersistent), WentAs(Delivery::kTransient),
                                               WentAs(Delivery::kDirect)));
}

TEST_F(DeliveryTest, AProxyOverridesTheMethodAndACallOverridesTheProxy) {
  const DeskInstance instance = StartDesk();
  const DeskProxy transient(shop, "Desk", {.delivery = Delivery::kTransient});
  EXPECT_EQ(Must(transient.Ask(NoteOf("a"))).text(), "re: a");
  EXPECT_EQ(Must(transient.Ask(NoteOf("b"), {.delivery = Delivery::kPersistent})).text(), "re: b");
  Must(transient.File(NoteOf("c"), {.delivery = Delivery::kDirect}));
  EXPECT_THAT(journal.envelopes(), ElementsAre(WentAs(Delivery::kTransient), WentAs(Delivery::kPersistent),
                                               WentAs(Delivery::kDirect)));
}

TEST_F(DeliveryTest, PostingADirectMethodStoresTheCall) {
  const MessageId id = Must(desk.post().Ask(NoteOf("later")));
  Restart();
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(shop.Attach<Note>(id).Result(kPatience)).text(), "re: later");
}

TEST_F(DeliveryTest, AnAddressMayNameThisNodeAndNoOther) {
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(DeskProxy(shop, "Desk@test").Ask(NoteOf("here")), IsOk());
  EXPECT_THAT(shop.Send("Desk@hub", "there"), IsRefused(kNotFound, "no node \"hub\""));
  EXPECT_THAT(shop.Request("Desk@hub", "there"), IsRefused(kNotFound, "no node \"hub\""));
  EXPECT_THAT(shop.Send("Desk@", ""), IsRefused(kInvalidArgument, "bad node name"));
  EXPECT_THAT(shop.Send("De sk", ""), IsRefused(kInvalidArgument, "bad application name"));
}

using RawTest = ClientTest;

TEST_F(RawTest, AnAcknowledgedMessageIsGoneForGood) {
  const MessageId id = Must(shop.Send("Desk", "parcel", {.headers = {{"via", "air"}}}));
  const Client receiver = Connect("Desk");
  Received message = Must(receiver.Receive(kPatience));
  EXPECT_EQ(message.payload(), "parcel");
  EXPECT_EQ(message.context().id(), id);
  EXPECT_EQ(message.context().method(), "");
  EXPECT_EQ(message.context().headers(), (Headers{{"via", "air"}}));
  EXPECT_EQ(Trace(id).state(), Report::RUNNING);
  message.Acknowledge();
  Must(receiver.Close());
  Restart();
  EXPECT_EQ(Trace(id).state(), Report::HANDLED);
  EXPECT_EQ(StatusOfDesk().messages(), 0);
}

TEST_F(RawTest, ARejectedOrDroppedMessageComesAgain) {
  const MessageId id = Must(shop.Send("Desk", "parcel"));
  const Client receiver = Connect("Desk");
  Must(receiver.Receive(kPatience)).Reject();
  broker.Advance(Seconds(1));
  EXPECT_EQ(Must(receiver.Receive(kPatience)).context().attempt(), 2);
  broker.Advance(Seconds(2));
  Received third = Must(receiver.Receive(kPatience));
  EXPECT_EQ(third.context().attempt(), 3);
  third.Reject(absl::InvalidArgumentError("not ours"));
  broker.Settle();
  EXPECT_EQ(Trace(id).reason(), Report::FAILED_FINALLY);
}

TEST_F(RawTest, SeveralMessagesCanBeHeldAndAnsweredInAnyOrder) {
  for (const std::string& text : Numbered(3)) Must(shop.Send("Desk", text));
  const Client receiver = Connect("Desk");
  std::vector<Received> held;
  for (const std::string& text : Numbered(3)) {
    EXPECT_EQ(held.emplace_back(Must(receiver.Receive(kPatience))).payload(), text);
  }
  held[2].Acknowledge();
  held[0].Acknowledge();
  EXPECT_THAT(receiver.Close(absl::ZeroDuration()), Fails(kDeadlineExceeded, "go back to the queue"));
  Restart();

  const Client next = Connect("Desk");
  Received again = Must(next.Receive(kPatience));
  EXPECT_EQ(again.payload(), "1");
  EXPECT_EQ(again.context().attempt(), 1);
  EXPECT_EQ(StatusOfDesk().messages(), 1);
}

TEST_F(RawTest, AReceiverThatOnlyPollsGetsItsMessage) {
  const Client receiver = Connect("Desk");
  EXPECT_THAT(receiver.Receive(absl::ZeroDuration()), Fails(kDeadlineExceeded, "no message"));
  Must(shop.Send("Desk", "parcel"));
  EXPECT_TRUE(Eventually([&] { return receiver.Receive(absl::ZeroDuration()).ok(); }));
}

TEST_F(RawTest, AReceiverThatHasStoppedAskingKeepsNothingFromTheOthers) {
  const Client idle = Connect("Desk");
  FileAll(Numbered(50));
  for (int i = 0; i < 10; ++i) Must(idle.Receive(kPatience)).Acknowledge();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(journal.Take(40), SizeIs(40));
  EXPECT_THAT(journal.envelopes(), Each(Field(&Context::Envelope::attempt, 1)));
}

TEST_F(RawTest, ARequestGetsTheReceiversReplyUnderEachRule) {
  const Client receiver = Connect("Desk");
  receiver.Receive(absl::ZeroDuration()).IgnoreError();
  AwaitInstances(1);
  for (const Delivery delivery : {Delivery::kDirect, Delivery::kTransient, Delivery::kPersistent}) {
    const auto call = shop.Start("Desk", {.payload = "stock?", .wants_result = true, .delivery = delivery});
    Must(receiver.Receive(kPatience)).Reply("plenty");
    EXPECT_EQ(Must(call.Result(kPatience)), "plenty");
  }
}

TEST_F(RawTest, AHandlersResultAcknowledgesOrRejects) {
  const Client receiver = Connect("Desk");
  Must(receiver.OnMessage([&](Context& context, const std::string& payload) -> absl::StatusOr<std::string> {
    journal.Add(payload, context);
    if (payload == "flaky" && context.attempt() == 1) return absl::AbortedError("once more");
    return "re: " + payload;
  }));
  EXPECT_EQ(Must(shop.Request("Desk", "hello")), "re: hello");
  Must(shop.Send("Desk", "flaky"));
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("hello", "flaky", "flaky"));
  EXPECT_EQ(StatusOfDesk().messages(), 0);
}

TEST_F(RawTest, AClientReceivesInOneWayOnly) {
  const Client receiver = Connect("Desk");
  Must(receiver.OnMessage(EchoInto(journal)));
  EXPECT_THAT(receiver.OnMessage(EchoInto(journal)), Fails(kFailedPrecondition, "already"));
  EXPECT_THAT(receiver.Receive(), Fails(kFailedPrecondition, "handler"));
}

TEST_F(RawTest, SendOnlyIsSwitchedWhileConnected) {
  const Client receiver = Connect("Desk", {.send_only = true});
  EXPECT_THAT(receiver.Receive(), Fails(kFailedPrecondition, "send-only"));
  Must(receiver.OnMessage(EchoInto(journal)));
  Must(shop.Send("Desk", "first"));
  EXPECT_THAT(Handled(), IsEmpty());

  receiver.SetSendOnly(false);
  EXPECT_THAT(Handled(), ElementsAre("first"));

  receiver.SetSendOnly(true);
  Must(shop.Send("Desk", "second"));
  EXPECT_THAT(shop.Request("Desk", "direct"), IsRefused(kUnavailable, "no instance"));
  EXPECT_THAT(Handled(), IsEmpty());

  receiver.SetSendOnly(false);
  EXPECT_THAT(Handled(), ElementsAre("second"));
}

TEST_F(RawTest, AReplyReachesTheVeryInstanceThatAsked) {
  const DeskInstance instance = StartDesk({}, {.concurrency = 4});
  const std::vector<Client> shops = {shop, Connect("Shop"), Connect("Shop", {.send_only = true})};
  std::vector<std::pair<std::string, Call<Note>>> calls;
  for (const std::string& text : Numbered(300)) {
    const DeskProxy proxy(shops[calls.size() % 3], "Desk");
    const Delivery delivery = calls.size() % 2 == 0 ? Delivery::kDirect : Delivery::kPersistent;
    calls.emplace_back(text, proxy.async().Ask(NoteOf(text), {.delivery = delivery}));
  }
  for (const auto& [text, call] : calls) EXPECT_EQ(Must(call.Result(kPatience)).text(), "re: " + text);
}

class DeclaredTest : public ClientTest {
 protected:
  DeclaredTest() : ClientTest({.applications = {Declared("Mail")}}) {}

  static admin::ApplicationSettings Declared(const std::string& name) {
    admin::ApplicationSettings settings;
    settings.set_name(name);
    return settings;
  }
};

TEST_F(DeclaredTest, OnlyDeclaredApplicationsExist) {
  EXPECT_THAT(shop.Send("Mail", ""), IsOk());
  EXPECT_THAT(shop.Send("Mial", ""),
              IsRefused(kNotFound, R"(no application "Mial" on node "test"; did you mean "Mail"?)"));
  ScriptedDesk service(journal);
  EXPECT_THAT(ServiceApplication("Desk", Options()).Add(service).Start(), Fails(kNotFound, "no application"));
}

TEST_F(DeclaredTest, ARefusedReceiverIsNoInstanceUntilItAsksAgain) {
  const Client receiver = Connect("Desk");
  EXPECT_THAT(receiver.OnMessage(EchoInto(journal)), Fails(kNotFound, "no application"));
  ConfigureDesk("");
  Restart();
  ASSERT_TRUE(Eventually([&] { return receiver.Send("Desk", "waiting").ok(); }));
  EXPECT_EQ(StatusOfDesk().instances(), 0);

  EXPECT_THAT(receiver.OnMessage(EchoInto(journal)), IsOk());
  EXPECT_THAT(Handled(), ElementsAre("waiting"));
}

using PayloadTest = ClientTest;

TEST_F(PayloadTest, AnySizeUpToTheLimitTravelsBothWaysUnderEachRule) {
  const Client receiver = Connect("Desk");
  Must(receiver.OnMessage([](Context&, const std::string& payload) { return payload; }));
  for (const size_t size : {size_t{0}, kMiB, (2 * kMiB) + 1, 9 * kMiB}) {
    const std::string payload = Noise(size);
    for (const Delivery delivery : {Delivery::kDirect, Delivery::kTransient, Delivery::kPersistent}) {
      EXPECT_TRUE(Must(shop.Request("Desk", payload, {.delivery = delivery})) == payload) << size;
    }
  }
}

TEST_F(PayloadTest, TheLargestMessageKeepsItsPlaceThroughARestart) {
  const std::string largest = Noise(64 * kMiB);
  for (const std::string& payload : Texts{"before", largest, "after"}) Must(shop.Send("Desk", payload));
  Restart();
  const Client receiver = Connect("Desk");
  Must(receiver.OnMessage(EchoInto(journal)));
  EXPECT_TRUE(Handled() == (Texts{"before", largest, "after"}));
}

TEST_F(PayloadTest, OneByteMoreIsRefusedAndTheNextMessageGoes) {
  const std::string payload((64 * kMiB) + 1, 'x');
  EXPECT_THAT(shop.Send("Desk", payload).status(), IsRefused(kInvalidArgument, "max_message_size"));
  EXPECT_THAT(shop.Request("Desk", payload).status(), IsRefused(kInvalidArgument, "max_message_size"));
  EXPECT_THAT(shop.Send("Desk", "small"), IsOk());
  EXPECT_EQ(StatusOfDesk().messages(), 1);
}

TEST_F(PayloadTest, AReplyOverTheLimitIsTheHandlersFinalError) {
  const Client receiver = Connect("Desk");
  Must(receiver.OnMessage([](Context&, const std::string&) { return std::string((64 * kMiB) + 1, 'x'); }));
  EXPECT_THAT(shop.Request("Desk", "", {.delivery = Delivery::kPersistent}).status(),
              AllOf(Fails(kInvalidArgument, "max_message_size"), FailsHaving(Progress::kRan)));
}

TEST_F(PayloadTest, OptionsPastTheirLimitsAreRefused) {
  const std::string long_key(1025, 'k');
  EXPECT_THAT(shop.Send("Desk", "", {.key = long_key}), IsRefused(kInvalidArgument, "key's size is 1025"));
  EXPECT_THAT(shop.Send("Desk", "", {.idempotency_key = long_key}), IsRefused(kInvalidArgument, "1024"));
  EXPECT_THAT(shop.Send("Desk", "", {.headers = {{"h", std::string(16 << 10, 'v')}}}),
              IsRefused(kInvalidArgument, "headers' size"));
  EXPECT_THAT(shop.Send("Desk", "", {.delay = absl::InfiniteDuration()}),
              IsRefused(kInvalidArgument, "100 years"));
  EXPECT_THAT(shop.Send("Desk", "", {.at = absl::InfiniteFuture()}), IsRefused(kInvalidArgument, "due time"));
  EXPECT_THAT(shop.Send("Desk", "", {.delay = Seconds(1), .at = broker.now()}),
              IsRefused(kInvalidArgument, "not both"));
  EXPECT_THAT(shop.Request("Desk", "", {.delay = Seconds(1)}), IsRefused(kInvalidArgument, "direct call"));
  EXPECT_THAT(shop.Request("Desk", "", {.idempotency_key = "k"}), IsRefused(kInvalidArgument, "direct call"));
  EXPECT_THAT(shop.Send("Desk", "", {.key = long_key.substr(1)}), IsOk());
}

}  // namespace
}  // namespace waybill::story
