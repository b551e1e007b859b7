// What follows a failed attempt: retries, time limits, dead letters and fault events.

#include "tests/client/fixture.h"
#include "waybill/builtin.waybill.h"

namespace waybill::story {
namespace {

using ::testing::Ge;
using ::testing::Le;

const absl::Status kBusy = absl::UnavailableError("busy");

class RetryTest : public ClientTest {
 protected:
  absl::Duration PauseOf(const MessageId& id) {
    broker.Settle();
    const Report report = Trace(id);
    EXPECT_EQ(report.state(), Report::RETRYING);
    return absl::FromUnixMillis(report.until_ms()) - broker.now();
  }
};

TEST_F(RetryTest, TheErrorsCodeDecidesWhetherToTryAgain) {
  const DeskInstance instance = StartDesk([](Context&, const std::string& text) {
    return absl::Status(static_cast<absl::StatusCode>(std::stoi(text)), "");
  });
  std::vector<absl::StatusCode> retried;
  for (int code = 1; code <= 16; ++code) {
    const MessageId id = File(std::to_string(code));
    broker.Settle();
    if (Trace(id).state() == Report::RETRYING) retried.push_back(static_cast<absl::StatusCode>(code));
  }
  EXPECT_THAT(retried, UnorderedElementsAre(kUnavailable, kAborted, kResourceExhausted, kDeadlineExceeded,
                                            kInternal, kUnknown));
  EXPECT_THAT(DeadLetters(), SizeIs(10));
}

TEST_F(RetryTest, PausesDoubleFromASecondToFiveMinutesForTwentyAttempts) {
  const DeskInstance instance = StartDesk(FailOn("x", kBusy));
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient}) {
    const MessageId id = File("x", {.delivery = delivery});
    ASSERT_THAT(Handled(), SizeIs(1));
    for (int attempt = 1; attempt < 20; ++attempt) {
      const absl::Duration longest = std::min(Seconds(1 << (attempt - 1)), Minutes(5));
      const absl::Duration pause = PauseOf(id);
      EXPECT_THAT(pause, AllOf(Ge(longest / 2), Le(longest)));
      ASSERT_THAT(HandledWithin(pause - Milliseconds(1)), IsEmpty());
      ASSERT_THAT(HandledWithin(Milliseconds(1)), SizeIs(1));
      EXPECT_EQ(journal.envelopes().back().attempt, attempt + 1);
    }
    EXPECT_EQ(Trace(id).reason(), Report::EXHAUSTED);
  }
}

TEST_F(RetryTest, MessagesThatFailTogetherDoNotComeBackTogether) {
  const DeskInstance instance = StartDesk(FailOn("x", kBusy));
  std::set<absl::Duration> pauses;
  for (int i = 0; i < 10; ++i) pauses.insert(PauseOf(File("x")));
  EXPECT_GT(pauses.size(), 1);
}

TEST_F(RetryTest, UnlimitedAttemptsGoOnUntilOneSucceeds) {
  const DeskInstance instance = StartDesk(
      [](Context& context, const std::string&) { return context.attempt() < 100 ? kBusy : absl::OkStatus(); },
      {.retry = {.attempts = RetryPolicy::kUnlimited}});
  const Call<Note> call = desk.async().Order(NoteOf("x"));
  Must(call.Accepted());
  EXPECT_THAT(HandledWithin(Hours(10)), SizeIs(100));
  EXPECT_THAT(call.Result(kPatience), IsOk());
}

TEST_F(RetryTest, AMethodsPolicyComesBeforeTheApplicationsAndTheBrokersBeforeTheInstances) {
  ScriptedDesk service(journal, FailOn("x", kBusy));
  ServiceApplication application("Desk", Options({.retry = {.attempts = 2}}));
  Must(application.Add(service).Retry(DeskMethods::kOrder, {.attempts = 3}).Start());
  const auto attempts = [&] {
    File("x");
    const size_t at_file = HandledWithin(Hours(1)).size();
    Must(desk.post().Order(NoteOf("x")));
    return std::vector{at_file, HandledWithin(Hours(1)).size()};
  };
  EXPECT_THAT(attempts(), ElementsAre(2, 3));
  ConfigureDesk("retry { attempts: 4 } methods { name: 'waybill.story.Desk/Order' retry { attempts: 5 } }");
  EXPECT_THAT(attempts(), ElementsAre(4, 5));
}

TEST_F(RetryTest, RetryAfterSetsThePauseWhateverTheCodeAndUsesUpAnAttempt) {
  const DeskInstance instance =
      StartDesk(FailOn("x", RetryAfter(kWrong, Hours(2))), {.retry = {.attempts = 2}});
  const MessageId id = File("x");
  EXPECT_EQ(PauseOf(id), Hours(2));
  EXPECT_THAT(HandledWithin(Hours(10)), SizeIs(2));
  EXPECT_EQ(Trace(id).reason(), Report::EXHAUSTED);
}

TEST_F(RetryTest, ANegativeDelayMeansAtOnceAndLeavesTheErrorAsItIs) {
  for (const absl::Duration delay : {-Seconds(1), -absl::InfiniteDuration()}) {
    const DeskInstance instance =
        StartDesk(FailOn("x", RetryAfter(kWrong, delay)), {.retry = {.attempts = 2}});
    EXPECT_THAT(desk.Order(NoteOf("x")), Fails(kInvalidArgument, "wrong shelf"));
    EXPECT_THAT(Handled(), SizeIs(2));
    EXPECT_THAT(desk.Ask(NoteOf("x")), Fails(kInvalidArgument, "wrong shelf"));
    EXPECT_THAT(Handled(), SizeIs(1));
  }
}

TEST_F(RetryTest, AnOversizedErrorKeepsItsCodeAndWholeCharacters) {
  std::string text;
  while (text.size() < 3'000'000) text += "\u20ac";
  const DeskInstance instance = StartDesk(FailOn("x", absl::NotFoundError(text)));
  for (const absl::Status& error : {desk.Ask(NoteOf("x")).status(), desk.Order(NoteOf("x")).status()}) {
    EXPECT_EQ(error.code(), kNotFound);
    EXPECT_EQ(error.message(), text.substr(0, 4095));
  }
}

TEST_F(RetryTest, PermanentEndsTheCallWhateverTheCode) {
  const DeskInstance instance = StartDesk(FailOn("x", Permanent(kBusy)));
  const MessageId id = File("x");
  EXPECT_THAT(desk.Order(NoteOf("x")), Fails(kUnavailable, "busy"));
  EXPECT_THAT(HandledWithin(Hours(1)), SizeIs(2));
  EXPECT_EQ(Trace(id).reason(), Report::FAILED_FINALLY);
}

TEST_F(RetryTest, AttemptsAndThePauseSurviveARestart) {
  const DeskInstance instance = StartDesk(FailOn("x", RetryAfter(kBusy, Hours(1))));
  File("x");
  EXPECT_THAT(HandledWithin(Minutes(30)), SizeIs(1));
  Restart();
  EXPECT_THAT(HandledWithin(Minutes(29)), IsEmpty());
  EXPECT_THAT(HandledWithin(Minutes(2)), SizeIs(1));
  EXPECT_EQ(journal.envelopes().back().attempt, 2);
}

TEST_F(RetryTest, WaitingForAnInstanceUsesUpNoAttempt) {
  ConfigureDesk("retry { attempts: 1 }");
  File("x");
  broker.Advance(Hours(24 * 365));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("x"));
  EXPECT_EQ(journal.envelopes().at(0).attempt, 1);
}

TEST_F(RetryTest, AHandlerPastItsTimeLimitIsCancelledAndItsOkComesTooLate) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate), {.handler_timeout = Milliseconds(50)});
  const MessageId id = File("slow");
  broker.Settle();
  const Report report = Trace(id);
  EXPECT_EQ(report.state(), Report::RETRYING);
  EXPECT_EQ(report.last_error().code(), static_cast<int>(kDeadlineExceeded));
  EXPECT_THAT(desk.Ask(NoteOf("slow")), Fails(kDeadlineExceeded, "time limit"));
  EXPECT_EQ(StatusOfDesk().handled(), 0);
}

TEST_F(RetryTest, TheBrokersTimeLimitForAMethodHoldsForQueuedAndDirectCalls) {
  ConfigureDesk("retry { attempts: 1 } methods { name: 'waybill.story.Desk/Order' handler_timeout_ms: 50 }");
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  EXPECT_THAT(desk.Order(NoteOf("slow")), Fails(kDeadlineExceeded, "time limit"));
  EXPECT_THAT(desk.Order(NoteOf("slow"), {.delivery = Delivery::kDirect}),
              Fails(kDeadlineExceeded, "time limit"));
}

TEST_F(RetryTest, NoTimerRunsWhileAMessageWaitsInABuffer) {
  // The slow call has no limit, and outlasts that of the messages which were fetched with it.
  ConfigureDesk("methods { name: 'waybill.story.Desk/File' handler_timeout_ms: 200 }");
  FileAll(Numbered(500));
  Must(desk.post().Order(NoteOf("slow")));
  FileAll(Numbered(50));
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate));
  gate.AwaitWaiting(1);
  EXPECT_THAT(desk.Ask(NoteOf("outwaits the limit"), {.timeout = Milliseconds(220)}),
              Fails(kDeadlineExceeded, ""));
  gate.Open();
  broker.Settle();
  EXPECT_EQ(StatusOfDesk().handled(), 551);
}

using DeadLetterTest = ClientTest;

TEST_F(DeadLetterTest, AnExhaustedCallKeepsItsMessageErrorAndAttemptsAndTellsItsCaller) {
  const DeskInstance instance = StartDesk(FailOn("x", kBusy), {.retry = {.attempts = 3}});
  const Call<Note> call = desk.async().Order(NoteOf("x"), {.headers = {{"tenant", "north"}}});
  Must(call.Accepted());
  broker.Advance(Hours(24 * 30));
  EXPECT_THAT(call.Result(kPatience), AllOf(Fails(kUnavailable, "busy"), FailsHaving(Progress::kRan)));
  Restart();

  const Report letter = DeadLetters().at(0);
  EXPECT_EQ(letter.state(), Report::DEAD);
  EXPECT_EQ(ReasonName(letter.reason()), "exhausted");
  EXPECT_EQ(letter.attempts(), 3);
  EXPECT_EQ(letter.last_error().message(), "busy");
  EXPECT_EQ(letter.application(), "Desk");
  EXPECT_EQ(FromWire(letter.message().id()), call.id());
  EXPECT_EQ(letter.message().payload(), NoteOf("x").SerializeAsString());
  EXPECT_EQ(letter.message().headers(0).value(), "north");
  EXPECT_EQ(StatusOfDesk().messages(), 0);
  EXPECT_EQ(StatusOfDesk().dead(), 1);
}

TEST_F(DeadLetterTest, EachOtherReasonIsNamed) {
  const MessageId expired = File("late", {.ttl = Seconds(1)});
  broker.Advance(Seconds(1));
  const DeskInstance instance = StartDesk(FailOn("x", kWrong));
  const MessageId failed = File("x");
  const MessageId skipped = Must(desk.post().Stamp(NoteOf("x")));
  const MessageId raw = Must(shop.Send("Desk", "raw"));
  const MessageId garbled =
      Must(shop.Start("Desk", {.method = DeskMethods::kFile.name, .payload = "\xff"}).Accepted());
  File("sound");
  EXPECT_THAT(HandledWithin(Hours(2)), ElementsAre("x", "sound"));
  EXPECT_EQ(ReasonName(Trace(expired).reason()), "expired");
  EXPECT_EQ(ReasonName(Trace(failed).reason()), "failed");
  EXPECT_EQ(ReasonName(Trace(skipped).reason()), "skipped");
  EXPECT_EQ(ReasonName(Trace(raw).reason()), "skipped");
  EXPECT_EQ(ReasonName(Trace(garbled).reason()), "undecodable");
  EXPECT_THAT(DeadLetters(), SizeIs(5));
}

class NewerDesk final : public ScriptedDesk {
 public:
  using ScriptedDesk::ScriptedDesk;
  using ScriptedDesk::Stamp;
  absl::Status Stamp(Context& context, const Note& note) override { return File(context, note); }
};

TEST_F(DeadLetterTest, AMissingMethodWaitsForTheNewReleaseAndThenGoesStraightToIt) {
  const DeskInstance older = StartDesk();
  Must(desk.Stamp(NoteOf("early")));
  broker.Advance(Minutes(1));
  NewerDesk service(journal);
  ServiceApplication newer("Desk", Options());
  Must(newer.Add(service).Start());
  EXPECT_THAT(HandledWithin(Minutes(5)), ElementsAre("early"));

  const DeskInstance another_older = StartDesk();
  for (const std::string& text : Numbered(10)) Must(desk.Stamp(NoteOf(text)));
  EXPECT_THAT(Handled(), SizeIs(10));
  EXPECT_EQ(journal.envelopes().back().attempt, 1);
}

TEST_F(DeadLetterTest, ARetriedLetterStartsAfreshAndItsResultReplacesTheError) {
  const MessageId id = Must(desk.post().Order(NoteOf("x"), {.ttl = Minutes(1)}));
  broker.Advance(Hours(1));
  EXPECT_THAT(shop.Attach<Note>(id).Result(kPatience), Fails(kDeadlineExceeded, "expired"));
  EXPECT_EQ(AskAdmin("retry_dead {" + IdField(id) + "}").affected(), 1);
  const Call<Note> again = shop.Attach<Note>(id);
  broker.Advance(Hours(1));
  Restart();
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Must(again.Result(kPatience)).text(), "re: x");
  EXPECT_EQ(journal.envelopes().at(0).attempt, 1);
  EXPECT_THAT(TryAskAdmin("retry_dead {" + IdField(id) + "}"), Fails(kNotFound, "no dead letter"));
}

TEST_F(DeadLetterTest, OneAnApplicationsOrAllAreListedRetriedAndDropped) {
  const CallOptions doomed{.ttl = Seconds(1)};
  const MessageId first = File("first", doomed);
  FileAll(Numbered(2500), doomed);
  Must(shop.Send("Attic", "", doomed));
  Must(shop.Send("Cellar", "", doomed));
  broker.Advance(Seconds(1));
  EXPECT_THAT(DeadLetters(), SizeIs(2503));
  EXPECT_EQ(AskAdmin("list_dead { application: 'Attic' }").messages_size(), 1);
  EXPECT_THAT(IdsIn(AskAdmin("list_dead {" + IdField(first) + "}")), ElementsAre(first));

  EXPECT_EQ(AskAdmin("drop_dead {" + IdField(first) + "}").affected(), 1);
  EXPECT_EQ(Trace(first).state(), Report::DROPPED);
  EXPECT_EQ(AskAdmin("retry_dead { application: 'Desk' }").affected(), 2500);
  EXPECT_EQ(AskAdmin("drop_dead {}").affected(), 2);
  EXPECT_THAT(DeadLetters(), IsEmpty());
  const DeskInstance instance = StartDesk();
  EXPECT_EQ(Handled(), Numbered(2500));
}

TEST_F(DeadLetterTest, ATransientMessagesLetterCanBeRetriedAfterARestart) {
  File("x", {.delivery = Delivery::kTransient, .ttl = Seconds(1)});
  broker.Advance(Seconds(1));
  Restart();
  EXPECT_EQ(AskAdmin("retry_dead {}").affected(), 1);
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("x"));
  EXPECT_EQ(StatusOfDesk().messages(), 0);
}

class FaultRecorder final : public FaultsSkeleton {
 public:
  using FaultsSkeleton::OnFault;
  absl::Status OnFault(Context& /*context*/, const Fault& fault) override {
    faults.push_back(fault);
    return absl::InvalidArgumentError("a fault about this must not go round");
  }

  std::vector<Fault> faults;
};

TEST_F(DeadLetterTest, EachLetterIsOneFaultEventThatWaitsForItsReceiver) {
  ConfigureDesk("faults: 'FaultRecorder'");
  AskAdmin("add_application { name: 'FaultRecorder' faults: 'FaultRecorder' }");
  const DeskInstance instance = StartDesk(FailOn("x", kWrong));
  const MessageId id = File("x");
  broker.Settle();
  Restart();

  FaultRecorder watch;
  ServiceApplication application("FaultRecorder", Options());
  Must(application.Add(watch).Start());
  broker.Advance(Hours(1));
  Must(application.Shutdown());
  ASSERT_THAT(watch.faults, SizeIs(1));
  EXPECT_EQ(watch.faults[0].id(), id.ToString());
  EXPECT_EQ(watch.faults[0].letter().reason(), Report::FAILED_FINALLY);
  EXPECT_EQ(watch.faults[0].letter().last_error().message(), "wrong shelf");
  EXPECT_EQ(watch.faults[0].letter().message().payload(), NoteOf("x").SerializeAsString());
}

TEST_F(DeadLetterTest, AFaultEventWithNowhereToGoIsUnroutable) {
  ConfigureDesk("faults: 'FaultRecorder@elsewhere'");
  File("x", {.ttl = Seconds(1)});
  broker.Advance(Seconds(1));
  const admin::Response letters = AskAdmin("list_dead { application: 'FaultRecorder@elsewhere' }");
  ASSERT_EQ(letters.messages_size(), 1);
  EXPECT_EQ(ReasonName(letters.messages(0).reason()), "unroutable");
}

}  // namespace
}  // namespace waybill::story
