// A call as its caller sees it: errors, deadlines, callbacks, results and idempotency keys.

#include <future>

#include "absl/strings/cord.h"
#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

using ErrorTest = ClientTest;

TEST_F(ErrorTest, AHandlersErrorArrivesWithItsDetailsAndTheCallsId) {
  absl::Status error = absl::NotFoundError("no such shelf");
  error.SetPayload("example.com/Shelf", absl::Cord("B-7"));
  const DeskInstance instance = StartDesk(FailOn("x", error));
  for (const Delivery delivery : {Delivery::kDirect, Delivery::kTransient, Delivery::kPersistent}) {
    const absl::Status seen = desk.Ask(NoteOf("x"), {.delivery = delivery}).status();
    EXPECT_THAT(seen, AllOf(Fails(kNotFound, "no such shelf"), FailsHaving(Progress::kRan)));
    EXPECT_TRUE(MayHaveRun(seen));
    EXPECT_EQ(seen.GetPayload("example.com/Shelf"), absl::Cord("B-7"));
    EXPECT_EQ(MessageIdOf(seen), journal.envelopes().back().id);
  }
  EXPECT_THAT(DeadLetters(), IsEmpty());
}

TEST_F(ErrorTest, AnErrorThatAHandlerPassesOnDoesNotClaimThatNothingRan) {
  const DeskInstance instance =
      StartDesk([&](Context&, const std::string&) { return shop.Request("Nobody", "").status(); });
  const absl::Status seen = desk.Ask(NoteOf("")).status();
  EXPECT_THAT(seen, AllOf(Fails(kUnavailable, "Nobody"), FailsHaving(Progress::kRan)));
  EXPECT_EQ(MessageIdOf(seen), journal.envelopes().at(0).id);
}

TEST_F(ErrorTest, AnExceptionIsTheHandlersErrorAndTheWorkerGoesOn) {
  const DeskInstance instance = StartDesk([](Context&, const std::string& text) {
    if (text == "throw") throw std::out_of_range("off the shelf");
    return absl::OkStatus();
  });
  EXPECT_THAT(desk.Ask(NoteOf("throw")),
              AllOf(Fails(kUnknown, "off the shelf"), FailsHaving(Progress::kRan)));
  EXPECT_THAT(desk.Ask(NoteOf("next")), IsOk());
}

TEST_F(ErrorTest, AnUnknownMethodOrAnUndecodablePayloadDidNotRun) {
  const DeskInstance instance = StartDesk();
  const auto call = [&](std::string_view method, const char* payload) {
    return shop.Start("Desk", {.method = method, .payload = payload, .delivery = Delivery::kDirect}).Result();
  };
  EXPECT_THAT(call("waybill.story.Desk/Aks", ""), IsRefused(kUnimplemented, "did you mean"));
  EXPECT_THAT(call("waybill.story.Desk/Stamp", ""), IsRefused(kUnimplemented, "Desk/Stamp"));
  EXPECT_THAT(call("waybill.story.Desk/Ask", "\xff"), IsRefused(kInvalidArgument, "waybill.story.Note"));
  EXPECT_THAT(call("no slash", ""), IsRefused(kInvalidArgument, "bad method name"));
  EXPECT_THAT(shop.Request("Desk", ""), IsRefused(kUnimplemented, "no raw messages"));
  EXPECT_THAT(Handled(), IsEmpty());
}

TEST_F(ErrorTest, AMissingRequiredFieldIsAPromptErrorInEitherDirection) {
  const DeskInstance instance = StartDesk();
  Form form;
  EXPECT_THAT(desk.Copy(form), IsRefused(kInvalidArgument, "lacks required fields: name"));
  EXPECT_THAT(
      shop.Start("Desk", {.method = DeskMethods::kCopy.name, .wants_result = true}).Result(kPatience),
      AllOf(Fails(kInvalidArgument, "not a valid waybill.story.Form"), FailsHaving(Progress::kMayHaveRun)));
  form.set_name("filled in");
  EXPECT_THAT(desk.Copy(form), AllOf(Fails(kInternal, "lacks required fields"), FailsHaving(Progress::kRan)));
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("filled in"));
}

TEST_F(ErrorTest, BytesThatAreNotTextHarmNeitherTheStreamNorTheStore) {
  const std::string odd("\xff\0\xe2\x82", 4);
  const DeskInstance instance = StartDesk(FailOn(odd, absl::NotFoundError(odd)));
  const CallOptions options{.key = odd, .headers = {{odd, odd}}, .correlation_id = odd};
  EXPECT_EQ(desk.Ask(NoteOf(odd), options).status().message(), odd);
  CallOptions once = options;
  once.idempotency_key = odd;
  const MessageId id = File(odd, once);
  broker.Settle();
  Restart();

  const Report letter = DeadLetters().at(0);
  EXPECT_EQ(letter.last_error().message(), odd);
  EXPECT_EQ(letter.message().key(), odd);
  EXPECT_EQ(journal.envelopes().at(1).headers, options.headers);
  EXPECT_EQ(File(odd, once), id);
}

TEST_F(ErrorTest, ALongErrorTextIsCutBetweenCharacters) {
  std::string euros;
  for (int i = 0; i < 2000; ++i) euros += "€";
  const DeskInstance instance = StartDesk(FailOn("x", absl::NotFoundError(euros)));
  EXPECT_EQ(desk.Order(NoteOf("x")).status().message(), euros.substr(0, 4095));
}

TEST_F(ErrorTest, ANameThatIsNotTextIsRefusedAndTheConnectionStays) {
  const Client client = Connect("Shop", {.reconnect = false});
  const MessageId odd("\xff", 1, 1);
  admin::Request peek;
  peek.mutable_peek()->set_application("\xff");
  EXPECT_THAT(Admin(client).Ask(peek), IsRefused(kInvalidArgument, "UTF-8"));
  EXPECT_THAT(client.Cancel(odd), IsRefused(kInvalidArgument, "UTF-8"));
  EXPECT_THAT(client.Attach(odd).Result(kPatience), Fails(kInvalidArgument, "bad node name"));
  EXPECT_THAT(client.Send("Desk", "", {.parent = odd}), IsRefused(kInvalidArgument, "bad node name"));
  EXPECT_THAT(client.Send("Desk", ""), IsOk());
}

using DeadlineTest = ClientTest;

TEST_F(DeadlineTest, ADirectCallsDeadlineCancelsItsHandler) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  EXPECT_THAT(desk.async().Ask(NoteOf("slow"), {.timeout = Milliseconds(500)}).Result(),
              AllOf(Fails(kDeadlineExceeded, "deadline"), FailsHaving(Progress::kMayHaveRun)));
  // The only worker is free again, though nobody opened the gate.
  EXPECT_THAT(desk.Ask(NoteOf("next")), IsOk());
}

TEST_F(DeadlineTest, ADirectCallThatExpiresBehindAnotherIsNotStarted) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const Call<Note> slow = desk.async().Ask(NoteOf("slow"));
  gate.AwaitWaiting(1);
  EXPECT_THAT(desk.Ask(NoteOf("late"), {.timeout = Milliseconds(50)}), Fails(kDeadlineExceeded, ""));
  EXPECT_THAT(desk.Ask(NoteOf("never"), {.timeout = absl::ZeroDuration()}), Fails(kDeadlineExceeded, ""));
  // The broker has passed the cancellation on by the time that the instance gets its own answer.
  AskAdmin("status {}");
  Must(instance->client().Send("Elsewhere", ""));
  gate.Open();
  Must(desk.Ask(NoteOf("next")));
  EXPECT_THAT(Handled(), ElementsAre("slow", "next"));
}

TEST_F(DeadlineTest, CancellingADirectCallEndsItForBothSides) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const Call<Note> call = desk.async().Ask(NoteOf("slow"));
  gate.AwaitWaiting(1);
  EXPECT_THAT(call.Result(Milliseconds(1)), Fails(kDeadlineExceeded, "no answer"));
  EXPECT_THAT(call.Cancel(), IsOk());
  EXPECT_THAT(call.Result(), AllOf(Fails(kCancelled, ""), FailsHaving(Progress::kMayHaveRun)));
  gate.AwaitWaiting(0);
  EXPECT_THAT(call.Cancel(), Fails(kFailedPrecondition, "ended"));
}

TEST_F(DeadlineTest, ATimeoutOnlyStopsTheWaitingForAQueuedCall) {
  const absl::Status gave_up = desk.Order(NoteOf("x"), {.timeout = Milliseconds(20)}).status();
  EXPECT_THAT(gave_up, AllOf(Fails(kDeadlineExceeded, ""), FailsHaving(Progress::kMayHaveRun)));
  File("behind it");
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(shop.Attach<Note>(MessageIdOf(gave_up).value()).Result(kPatience)).text(), "re: x");
}

TEST_F(DeadlineTest, ALateReplyIsNeverGivenToAnotherCall) {
  for (const Delivery delivery : {Delivery::kDirect, Delivery::kPersistent}) {
    const Client receiver = Connect("Desk");
    receiver.Receive(absl::ZeroDuration()).IgnoreError();
    AwaitInstances(1);
    const RawCall request{.wants_result = true, .delivery = delivery};
    const Client before = Connect("Caller");
    const auto forgotten = before.Start("Desk", request);
    Received old_request = Must(receiver.Receive(kPatience));
    EXPECT_THAT(forgotten.Result(Milliseconds(1)), Fails(kDeadlineExceeded, ""));
    before.Close(absl::ZeroDuration()).IgnoreError();

    const Client after = Connect("Caller");
    const auto call = after.Start("Desk", request);
    Received new_request = Must(receiver.Receive(kPatience));
    old_request.Reply("old");
    new_request.Reply("new");
    EXPECT_EQ(Must(call.Result(kPatience)), "new");
  }
}

using AsyncTest = ClientTest;

TEST_F(AsyncTest, ACallIsAcceptedFirstAndDoneLater) {
  const Call<Note> call = desk.async().Order(NoteOf("x"));
  EXPECT_EQ(Must(call.Accepted(kPatience)), call.id());
  EXPECT_THAT(call.Result(Milliseconds(1)), Fails(kDeadlineExceeded, "accepted and has no result yet"));
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(call.Result(kPatience)).text(), "re: x");
}

TEST_F(AsyncTest, DestroyingTheCallAndItsClientCancelsNothing) {
  DeskProxy(Connect("Shop"), "Desk").async().Order(NoteOf("x"));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("x"));
}

TEST_F(AsyncTest, ACallbackMayMakeABlockingCallAndALateOneRunsAtOnce) {
  std::promise<std::string> second;
  const Call<Note> call = desk.async().Order(NoteOf("x"));
  call.OnDone([&](const absl::StatusOr<Note>& reply) { second.set_value(desk.Ask(*reply).value().text()); });
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(second.get_future().get(), "re: re: x");

  std::string late;
  call.OnDone([&](const absl::StatusOr<Note>& reply) { late = reply->text(); });
  EXPECT_EQ(late, "re: x");
}

TEST_F(AsyncTest, ACallbackMayHoldTheLastCopyOfItsClient) {
  {
    const Client client = Connect("Visitor");
    DeskProxy(client, "Desk").async().Order(NoteOf("x")).OnDone([client](const absl::StatusOr<Note>&) {});
  }
  const DeskInstance instance = StartDesk();
  EXPECT_TRUE(Eventually([&] { return AskAdmin("status {}").status().connections() == 2; }));
}

using ResultTest = ClientTest;

TEST_F(ResultTest, AnyoneCanWaitBeforeOrAfterTheEndAndAcrossRestarts) {
  const MessageId id = Must(DeskProxy(Connect("Visitor"), "Desk").post().Order(NoteOf("x")));
  const Client other = Connect("Other");
  const std::vector<Call<Note>> early = {shop.Attach<Note>(id), shop.Attach<Note>(id),
                                         other.Attach<Note>(id)};
  Restart();
  const DeskInstance instance = StartDesk();
  for (const Call<Note>& call : early) EXPECT_EQ(Must(call.Result(kPatience)).text(), "re: x");
  Restart();
  EXPECT_EQ(Must(shop.Attach<Note>(Must(MessageId::Parse(id.ToString()))).Result(kPatience)).text(), "re: x");
}

TEST_F(ResultTest, AResultIsKeptForADay) {
  const DeskInstance instance = StartDesk(FailOn("bad", absl::NotFoundError("no such shelf")));
  const MessageId good = Must(desk.post().Order(NoteOf("good")));
  const MessageId bad = Must(desk.post().Order(NoteOf("bad")));
  broker.Advance(Hours(23));
  EXPECT_THAT(shop.Attach(good).Result(kPatience), IsOk());
  EXPECT_THAT(shop.Attach(bad).Result(kPatience), Fails(kNotFound, "no such shelf"));
  broker.Advance(Hours(2));
  EXPECT_THAT(shop.Attach(good).Result(kPatience), Fails(kNotFound, "too old"));
}

TEST_F(ResultTest, AOneWayCallCanBeWaitedOnToo) {
  const auto call = shop.Attach<google::protobuf::Empty>(File("x"));
  EXPECT_THAT(call.Result(Milliseconds(1)), Fails(kDeadlineExceeded, ""));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(call.Result(kPatience), IsOk());
}

TEST_F(ResultTest, NobodyWaitsForAMessageThatTheBrokerDoesNotHave) {
  EXPECT_THAT(shop.Attach(MessageId()).Result(), Fails(kInvalidArgument, "empty"));
  EXPECT_THAT(shop.Attach({"test", 1, 1}).Result(kPatience), Fails(kNotFound, "neither"));
  EXPECT_THAT(shop.Attach({"hub", 1, 1}).Result(kPatience), Fails(kNotFound, "\"hub\""));

  const Call<Note> lost = desk.async().Order(NoteOf("x"), {.delivery = Delivery::kTransient});
  Must(lost.Accepted());
  Restart();
  EXPECT_THAT(lost.Result(kPatience), AllOf(Fails(kNotFound, ""), FailsHaving(Progress::kMayHaveRun)));
}

TEST_F(ResultTest, AttachingToADirectCallOfOnesOwnNeitherHangsNorEndsIt) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const Call<Note> direct = desk.async().Ask(NoteOf("slow"));
  gate.AwaitWaiting(1);
  EXPECT_THAT(shop.Attach(direct.id()).Result(kPatience), Fails(kNotFound, ""));
  gate.Open();
  EXPECT_THAT(direct.Result(kPatience), IsOk());
}

using IdempotencyTest = ClientTest;

TEST_F(IdempotencyTest, ARepeatGivesTheFirstCallsIdAndResult) {
  const CallOptions once{.idempotency_key = "invoice-7"};
  const Call<Note> first = desk.async().Order(NoteOf("x"), once);
  const Call<Note> waiting = desk.async().Order(NoteOf("x"), once);
  EXPECT_EQ(Must(waiting.Accepted()), first.id());
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(first.Result(kPatience)).text(), "re: x");
  EXPECT_EQ(Must(waiting.Result(kPatience)).text(), "re: x");

  Restart();
  const DeskProxy restarted(Connect("Shop"), "Desk");
  const Call<Note> late = restarted.async().Order(NoteOf("x"), once);
  EXPECT_EQ(Must(late.Result(kPatience)).text(), "re: x");
  EXPECT_EQ(late.id(), first.id());
  EXPECT_THAT(Handled(), ElementsAre("x"));
}

TEST_F(IdempotencyTest, AnotherPayloadOrMethodIsAnError) {
  const CallOptions once{.idempotency_key = "invoice-7"};
  const std::string first = File("x", once).ToString();
  EXPECT_THAT(desk.File(NoteOf("y"), once), IsRefused(kAlreadyExists, first.c_str()));
  EXPECT_THAT(desk.Stamp(NoteOf("x"), once), IsRefused(kAlreadyExists, first.c_str()));
  EXPECT_EQ(StatusOfDesk().messages(), 1);
}

TEST_F(IdempotencyTest, AKeyCountsForOneSenderOneAddressAndOneDay) {
  const CallOptions once{.idempotency_key = "k"};
  const MessageId first = Must(shop.Send("Desk", "x", once));
  EXPECT_NE(Must(Connect("Other").Send("Desk", "x", once)), first);
  EXPECT_NE(Must(shop.Send("Attic", "x", once)), first);
  broker.Advance(Hours(23));
  EXPECT_EQ(Must(shop.Send("Desk", "x", once)), first);
  broker.Advance(Hours(1));
  const MessageId second = Must(shop.Send("Desk", "x", once));
  EXPECT_NE(second, first);
  broker.Advance(Hours(1));
  EXPECT_EQ(Must(shop.Send("Desk", "x", once)), second);
}

TEST_F(IdempotencyTest, ARefusedOrLostCallDoesNotUseItsKeyUp) {
  File("lost", {.delivery = Delivery::kTransient, .idempotency_key = "a"});
  ConfigureDesk("max_messages: 1");
  EXPECT_THAT(desk.File(NoteOf("refused"), {.idempotency_key = "b"}), Fails(kResourceExhausted, ""));
  ConfigureDesk("");
  Restart();
  File("lost", {.delivery = Delivery::kTransient, .idempotency_key = "a"});
  File("refused", {.idempotency_key = "b"});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("lost", "refused"));
}

TEST_F(IdempotencyTest, RacingSendersStoreEachCallOnceAndInOrder) {
  const DeskProxy rival(Connect("Shop"), "Desk");
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : Numbered(500)) {
    calls.push_back(desk.async().File(NoteOf(text), {.idempotency_key = text}));
    calls.push_back(rival.async().File(NoteOf(text), {.idempotency_key = text}));
  }
  for (size_t i = 0; i < calls.size(); i += 2)
    EXPECT_EQ(Must(calls[i].Accepted()), Must(calls[i + 1].Accepted()));
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Handled(), Numbered(500));
}

}  // namespace
}  // namespace waybill::story
