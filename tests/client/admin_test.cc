// "Where is my call?", and what an operator can do to a queue: limits, peek, purge and pause.

#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

using TraceTest = ClientTest;

TEST_F(TraceTest, SaysWhyAMessageWaits) {
  const MessageId slow = File("slow", {.key = "a"});
  EXPECT_EQ(Trace(slow).state(), Report::NO_INSTANCE);
  AskAdmin("pause { application: 'Desk' paused: true }");
  EXPECT_EQ(Trace(slow).state(), Report::PAUSED);
  AskAdmin("pause { application: 'Desk' }");

  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  gate.AwaitWaiting(1);
  EXPECT_EQ(Trace(slow).state(), Report::RUNNING);
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient}) {
    EXPECT_EQ(Trace(File("", {.delivery = delivery})).state(), Report::QUEUED);
    EXPECT_EQ(Trace(File("", {.delivery = delivery, .key = "a"})).state(), Report::BEHIND_KEY);
    const Report delayed = Trace(File("", {.delivery = delivery, .delay = Hours(1)}));
    EXPECT_EQ(delayed.state(), Report::DELAYED);
    EXPECT_EQ(absl::FromUnixMillis(delayed.until_ms()), broker.now() + Hours(1));
  }
}

TEST_F(TraceTest, SaysUntilWhenAndWhyAMessageIsRetrying) {
  const DeskInstance instance = StartDesk(FailOn("x", RetryAfter(absl::UnavailableError("busy"), Hours(1))));
  const MessageId id = File("x", {.key = "a"});
  const MessageId behind = File("y", {.key = "a"});
  broker.Settle();
  const Report report = Trace(id);
  EXPECT_EQ(report.state(), Report::RETRYING);
  EXPECT_EQ(absl::FromUnixMillis(report.until_ms()), broker.now() + Hours(1));
  EXPECT_EQ(report.attempts(), 1);
  EXPECT_EQ(report.last_error().message(), "busy");
  Restart();
  EXPECT_EQ(Trace(id).state(), Report::RETRYING);
  EXPECT_EQ(Trace(behind).state(), Report::BEHIND_KEY);
}

TEST_F(TraceTest, SaysWhatBecameOfAMessageForADay) {
  const DeskInstance instance = StartDesk(FailOn("bad", absl::NotFoundError("no such shelf")));
  const std::map<Report::State, MessageId> ids = {{Report::HANDLED, File("good")},
                                                  {Report::FAILED, Must(desk.post().Order(NoteOf("bad")))},
                                                  {Report::DEAD, File("bad")},
                                                  {Report::DROPPED, File("bad")},
                                                  {Report::CANCELLED, File("", {.delay = Hours(1)})},
                                                  {Report::PURGED, File("", {.delay = Hours(1)})}};
  broker.Settle();
  EXPECT_EQ(Trace(ids.at(Report::FAILED)).reason(), Report::UNSEEN);
  EXPECT_THAT(shop.Attach<std::string>(ids.at(Report::FAILED)).Result(kPatience), Fails(kNotFound, "shelf"));
  broker.Settle();
  AskAdmin("drop_dead {" + IdField(ids.at(Report::DROPPED)) + "}");
  Must(shop.Cancel(ids.at(Report::CANCELLED)));
  AskAdmin("purge { application: 'Desk' }");
  const absl::Time end = broker.now();
  broker.Advance(Hours(23));
  Restart();
  for (const auto& [state, id] : ids) {
    const Report report = Trace(id);
    EXPECT_EQ(report.state(), state);
    EXPECT_EQ(report.application(), "Desk");
    EXPECT_EQ(absl::FromUnixMillis(report.ended_at_ms()), end);
  }
  broker.Advance(Hours(2));
  for (const auto& [state, id] : ids) EXPECT_EQ(Admin(shop).Trace(id).ok(), state == Report::DEAD) << state;
}

TEST_F(TraceTest, FindsOneMessageAmongManyThatWereStoredTogether) {
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : Numbered(3000)) calls.push_back(desk.async().File(NoteOf(text)));
  Must(calls.back().Accepted());
  Texts rest = Numbered(3000);
  for (const int index : {0, 1022, 1023, 1024, 2999}) {
    EXPECT_EQ(FromWire(Trace(calls[index].id()).message().id()), calls[index].id());
    Must(calls[index].Cancel());
    std::erase(rest, std::to_string(index));
  }
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Handled(), rest);
  EXPECT_EQ(Trace(calls[1023].id()).state(), Report::CANCELLED);
  EXPECT_EQ(Trace(calls[1025].id()).state(), Report::HANDLED);
}

using FindTest = ClientTest;

TEST_F(FindTest, AKeysMessagesAreFoundWhereverTheyAre) {
  const DeskInstance instance = StartDesk([](Context&, const std::string& text) {
    if (text == "dead") return absl::NotFoundError("");
    return text == "retrying" ? absl::UnavailableError("") : absl::OkStatus();
  });
  std::vector<MessageId> ids;
  for (const char* text : {"handled", "dead", "retrying", "behind"}) ids.push_back(File(text, {.key = "a"}));
  ids.push_back(File("delayed", {.key = "a", .delay = Hours(1)}));
  ids.push_back(File("in memory", {.delivery = Delivery::kTransient, .key = "a"}));
  File("other key", {.key = "ab"});
  const MessageId elsewhere = Must(shop.Send("Attic", "", {.key = "a"}));
  broker.Settle();
  EXPECT_THAT(IdsIn(AskAdmin("find { key: 'a' application: 'Desk' }")),
              ::testing::UnorderedElementsAreArray(ids));
  ids.push_back(elsewhere);
  EXPECT_THAT(IdsIn(AskAdmin("find { key: 'a' }")), ::testing::UnorderedElementsAreArray(ids));
}

TEST_F(FindTest, AnApplicationsHistoryIsFoundUnderEitherOfItsAddresses) {
  const DeskInstance instance = StartDesk();
  const MessageId id = Must(DeskProxy(shop, "Desk@test").post().File(NoteOf("x")));
  broker.Settle();
  EXPECT_THAT(IdsIn(AskAdmin("find { application: 'Desk' }")), ElementsAre(id));
}

TEST_F(FindTest, EveryConditionMustHold) {
  const MessageId early = File("", {.key = "a", .idempotency_key = "one"});
  broker.Advance(Hours(1));
  const std::string half_past = absl::StrCat(absl::ToUnixMillis(broker.now() - Minutes(30)));
  const MessageId late = File("", {.key = "a", .idempotency_key = "two"});
  EXPECT_THAT(IdsIn(AskAdmin("find { idempotency_key: 'one' }")), ElementsAre(early));
  EXPECT_THAT(IdsIn(AskAdmin("find { key: 'a' accepted_since_ms: " + half_past + " }")), ElementsAre(late));
  EXPECT_THAT(IdsIn(AskAdmin("find { accepted_until_ms: " + half_past + " }")), ElementsAre(early));
  EXPECT_THAT(IdsIn(AskAdmin("find { key: 'b' idempotency_key: 'one' }")), IsEmpty());
}

using QueueTest = ClientTest;

TEST_F(QueueTest, AFullQueueRefusesUntilItDrains) {
  ConfigureDesk("max_messages: 2");
  File("due");
  File("delayed", {.delay = Hours(1)});
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient}) {
    EXPECT_THAT(desk.File(NoteOf("refused"), {.delivery = delivery}),
                IsRefused(kResourceExhausted, "\"Desk\" is at its limit of 2 messages"));
  }
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("due"));
  File("admitted");
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("admitted", "delayed"));
}

TEST_F(QueueTest, ALimitInBytesHoldsAcrossARestart) {
  ConfigureDesk("max_bytes: 100");
  Must(shop.Send("Desk", std::string(60, 'x')));
  Restart();
  EXPECT_THAT(shop.Send("Desk", std::string(41, 'x')), IsRefused(kResourceExhausted, "100 bytes"));
  EXPECT_THAT(shop.Send("Desk", std::string(40, 'x')), IsOk());
  EXPECT_EQ(StatusOfDesk().bytes(), 100);
}

TEST_F(QueueTest, AMessageOverTheLimitInBytesPassesAlone) {
  ConfigureDesk("max_bytes: 100");
  EXPECT_THAT(shop.Send("Desk", std::string(101, 'x')), IsOk());
  EXPECT_THAT(shop.Send("Desk", "x"), IsRefused(kResourceExhausted, "100 bytes"));
}

TEST_F(QueueTest, OneConnectionThatFillsItsOwnQueueStillAcknowledgesAndCallsOthers) {
  ConfigureDesk("max_messages: 50");
  const DeskInstance attic("Attic", Options(), journal, {});
  const Client both = Connect("Desk");
  std::vector<Call<std::string>> flood;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 1000; ++i) flood.push_back(both.Start("Desk", {.payload = "flood"}));
    Must(both.Receive(kPatience)).Acknowledge();
    Must(DeskProxy(both, "Attic").Ask(NoteOf("direct")));
    Must(DeskProxy(both, "Attic").Order(NoteOf("queued")));
  }
  const auto accepted = std::ranges::count_if(flood, [](const auto& call) { return call.Result().ok(); });
  Must(both.Close());
  EXPECT_EQ(StatusOfDesk().handled(), 20);
  EXPECT_LE(StatusOfDesk().messages(), 50);
  EXPECT_EQ(StatusOfDesk().messages() + 20, accepted);
}

TEST_F(QueueTest, APausedQueueAcceptsAndAnswersDirectCallsButDeliversNothing) {
  const DeskInstance instance = StartDesk();
  AskAdmin("pause { application: 'Desk' paused: true }");
  File("first");
  Restart();
  File("second");
  Must(desk.Ask(NoteOf("direct")));
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("direct"));
  AskAdmin("pause { application: 'Desk' paused: false }");
  EXPECT_THAT(Handled(), ElementsAre("first", "second"));
  EXPECT_THAT(TryAskAdmin("pause { application: 'Dusk' }"), Fails(kNotFound, "did you mean \"Desk\""));
}

TEST_F(QueueTest, PeekShowsEachMessageOnceAndTakesNone) {
  const Texts texts = Numbered(1200);
  for (size_t i = 0; i < texts.size(); ++i) {
    const Delivery delivery = i < 1000 ? Delivery::kPersistent : Delivery::kTransient;
    shop.Start("Desk", {.payload = texts[i], .delivery = delivery});
  }
  ASSERT_TRUE(Eventually([&] { return StatusOfDesk().messages() == texts.size(); }));
  const admin::Response all = AskAdmin("peek { application: 'Desk' }");
  Texts seen;
  for (const Report& report : all.messages()) seen.push_back(report.message().payload());
  EXPECT_EQ(seen, texts);
  EXPECT_EQ(AskAdmin("peek { application: 'Desk' limit: 3 }").messages_size(), 3);
  EXPECT_EQ(StatusOfDesk().messages(), texts.size());
}

TEST_F(QueueTest, PurgeTakesAllThatWaitsAndTellsItsCallers) {
  Gate gate;
  const DeskInstance instance = StartDesk([&](Context& context, const std::string& text) {
    if (text == "retrying") return absl::UnavailableError("busy");
    return text == "running" ? gate.Pass(context) : absl::OkStatus();
  });
  File("retrying", {.key = "a"});
  FileAll(Numbered(300), {.key = "a"});
  broker.Settle();
  File("running");
  gate.AwaitWaiting(1);
  FileAll(Numbered(300));
  File("delayed", {.delay = Hours(1)});
  File("in memory", {.delivery = Delivery::kTransient});
  const Call<Note> call = desk.async().Order(NoteOf("awaited"));
  Must(call.Accepted());
  Must(shop.Send("Attic", "not Desk's"));
  // The instance may hold a message in its buffer for a moment, which counts as running.
  ASSERT_TRUE(Eventually([&] { return StatusOfDesk().running() == 1; }));

  EXPECT_EQ(AskAdmin("purge { application: 'Desk' }").affected(), 604);
  EXPECT_THAT(call.Result(kPatience), Fails(kCancelled, "purged"));
  gate.Open();
  broker.Settle();
  Restart();
  File("afresh", {.key = "a"});
  EXPECT_THAT(HandledWithin(Hours(2)), ElementsAre("retrying", "running", "afresh"));
  EXPECT_EQ(StatusOfDesk().bytes(), 0);
  EXPECT_EQ(AskAdmin("peek { application: 'Attic' }").messages_size(), 1);
}

TEST_F(QueueTest, AnApplicationGoesOnlyOnceItIsUnusedAndComesBackEmpty) {
  File("x");
  EXPECT_THAT(TryAskAdmin("remove_application { name: 'Desk' }"), Fails(kFailedPrecondition, "1 messages"));
  AskAdmin("purge { application: 'Desk' }");
  AskAdmin("remove_application { name: 'Desk' }");
  Restart();
  EXPECT_EQ(AskAdmin("status {}").status().applications_size(), 0);
  File("y");
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("y"));
}

}  // namespace
}  // namespace waybill::story
