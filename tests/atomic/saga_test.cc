#include "waybill/saga.h"

#include <stdexcept>

#include "tests/atomic/fixture.h"
#include "waybill/builtin.pb.h"

namespace waybill::atomic_test {
namespace {

using ::probe::FIRST;
using ::probe::SECOND;
using TestSaga = Saga<Note, probe::Phase>;
using Step = TestSaga::Step;

// Do starts a saga that asks Answerer, and waits a minute in FIRST. Each test adds its own rules.
class SagaTest : public OneNodeTest {
 protected:
  SagaTest() {
    saga_.StartOn(ProbeMethods::kDo, [](Step& step, const Note& note) {
      step.data() = note;
      step.Request("Answerer", ProbeMethods::kAsk, MakeNote("", note.text()), ProbeMethods::kOnAnswer);
      step.Become(FIRST, absl::Minutes(1));
    });
    saga_.In(FIRST).On(ProbeMethods::kOnAnswer, [this](Step& step, const Note& answer) {
      Log("answer " + answer.text() + " to " + step.data().text());
      step.Become(SECOND, absl::Minutes(10));
    });
    saga_.OnCompensated([this](Step&, const absl::Status& why) { Log(std::string(why.message())); });
    answerer_.On(ProbeMethods::kAsk, [](Context& context, const Note& note) -> absl::StatusOr<Note> {
      if (note.text() == "refuse") return absl::NotFoundError("refused");
      return MakeNote("", context.key());
    });
  }

  void Log(std::string entry) { journal_.Add(std::move(entry)).IgnoreError(); }
  void CompleteOnNudge(probe::Phase phase) {
    saga_.In(phase).On(ProbeMethods::kNudge, [this](Step& step, const Note&) {
      Log("completed");
      step.Complete();
    });
  }

  void HostSaga() { Host("Saga", saga_); }
  void HostAnswerer() {
    Host("Answerer", answerer_);
    broker_.Settle();
  }
  void Start(const std::string& text = "q") {
    ASSERT_EQ(proxy_.Do(MakeNote("k", text)), absl::OkStatus());
    broker_.Settle();
  }
  void Nudge(const CallOptions& options = {}) {
    ASSERT_EQ(proxy_.Nudge(MakeNote("k"), options), absl::OkStatus());
    broker_.Settle();
  }
  void SetPaused(bool paused) {
    admin::Request request;
    request.mutable_pause()->set_application("Saga");
    request.mutable_pause()->set_paused(paused);
    ASSERT_TRUE(broker_.admin().Ask(request).ok());
    broker_.Settle();
  }

  void ExpectNothingLeft() {
    EXPECT_THAT(inspector_.StateKeys("Saga"), IsEmpty());
    EXPECT_EQ(inspector_.Queue("Saga").messages(), 0);
    EXPECT_THAT(inspector_.Dead("Saga"), IsEmpty());
  }

  TestSaga saga_{"probe.Probe"};
  Handlers answerer_;
  const ProbeProxy proxy_{client_, "Saga"};
};

TEST_F(SagaTest, CompletionRemovesTheStateAndTheTimer) {
  CompleteOnNudge(SECOND);
  HostSaga();
  HostAnswerer();
  Start();

  admin::Request request;
  request.mutable_list_states()->set_application("Saga");
  SagaState state;
  ASSERT_TRUE(state.ParseFromString(broker_.admin().Ask(request).value().states().at(0).state().value()));
  EXPECT_EQ(state.phase(), "SECOND");
  EXPECT_EQ(inspector_.Queue("Saga").delayed(), 1);

  Nudge();
  EXPECT_THAT(journal_.entries(), ElementsAre("answer k to q", "completed"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, EachPhaseHasItsOwnTimeoutWhichSurvivesARestart) {
  HostSaga();
  HostAnswerer();
  Start();
  broker_.Restart();
  ASSERT_TRUE(Eventually([&] { return inspector_.Queue("Saga").instances() == 1; }));

  broker_.Advance(absl::Minutes(9));
  EXPECT_THAT(journal_.entries(), ElementsAre("answer k to q"));
  broker_.Advance(absl::Minutes(1));
  EXPECT_THAT(journal_.entries(), ElementsAre("answer k to q", "timed out in SECOND"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, ATimerThatFellDueBehindTheReplyIsStale) {
  HostSaga();
  Start();
  SetPaused(true);
  HostAnswerer();
  broker_.Advance(absl::Minutes(2));
  SetPaused(false);

  EXPECT_THAT(journal_.entries(), ElementsAre("answer k to q"));
  EXPECT_THAT(inspector_.StateKeys("Saga"), ElementsAre("k"));
}

TEST_F(SagaTest, ALateReplyReachesNeitherItsSagaNorTheNextOfThatKey) {
  HostSaga();
  Start("refuse");
  broker_.Advance(absl::Minutes(1));
  Start("second");
  HostAnswerer();

  EXPECT_THAT(journal_.entries(), ElementsAre("timed out in FIRST", "answer k to second"));
  EXPECT_THAT(inspector_.Dead("Saga"), IsEmpty());
}

TEST_F(SagaTest, ALateFailureDoesNotEndASagaThatHasMovedOn) {
  saga_.In(FIRST).OnTimeout([](Step& step) { step.Become(SECOND); });
  CompleteOnNudge(SECOND);
  HostSaga();
  Start("refuse");
  broker_.Advance(absl::Minutes(1));
  HostAnswerer();
  Nudge();

  EXPECT_THAT(journal_.entries(), ElementsAre("completed"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, AnEarlyReplyWaitsForItsPhase) {
  saga_.StartOn(ProbeMethods::kNudge, [](Step& step, const Note&) {
    step.Request("Answerer", ProbeMethods::kAsk, MakeNote("", "q"), ProbeMethods::kOnAnswer);
    step.Become(SECOND, absl::Minutes(1));
  });
  saga_.In(SECOND).OnTimeout([](Step& step) { step.Become(FIRST); });
  HostSaga();
  HostAnswerer();
  Nudge();
  EXPECT_THAT(journal_.entries(), IsEmpty());

  broker_.Advance(absl::Minutes(1));
  EXPECT_THAT(journal_.entries(), ElementsAre("answer k to "));
}

TEST_F(SagaTest, AFailureCompensatesByDefault) {
  HostSaga();
  HostAnswerer();
  Start("refuse");

  EXPECT_THAT(journal_.entries(), ElementsAre("refused"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, AFailureRuleMayAskAgain) {
  saga_.In(FIRST).OnFailure([](Step& step, const absl::Status& why) {
    step.Request("Answerer", ProbeMethods::kAsk, MakeNote(std::string(why.message())),
                 ProbeMethods::kOnAnswer);
  });
  HostSaga();
  HostAnswerer();
  Start("refuse");

  EXPECT_THAT(journal_.entries(), ElementsAre("answer refused to refuse"));
}

TEST_F(SagaTest, CompensationSendsTheUndosNewestFirst) {
  saga_.In(FIRST).On(ProbeMethods::kNudge, [](Step& step, const Note& note) {
    if (note.text().empty()) return step.Compensate(absl::CancelledError("called off"));
    step.Undo("Undoer", ProbeMethods::kDo, MakeNote("", note.text()));
  });
  answerer_.On(ProbeMethods::kDo, [this](Context& context, const Note& note) {
    return journal_.Add(context.key() + note.text());
  });
  HostSaga();
  Host("Undoer", answerer_);
  Start();
  for (const char* text : {"1", "2", "3"}) ASSERT_EQ(proxy_.Nudge(MakeNote("k", text)), absl::OkStatus());
  Nudge();

  EXPECT_THAT(journal_.entries(), ElementsAre("called off", "k3", "k2", "k1"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, ARuleThatThrowsChangesNothingAndIsTriedAgain) {
  saga_.In(FIRST).On(ProbeMethods::kNudge, [this](Step& step, const Note&) {
    Log(step.data().mutable_text()->append("!"));
    step.Complete();
    if (step.context().attempt() == 1) throw std::runtime_error("boom");
  });
  HostSaga();
  Start();
  Nudge();
  broker_.Advance(absl::Seconds(5));

  EXPECT_THAT(journal_.entries(), ElementsAre("q!", "q!"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, AnUnexpectedEventIsADeadLetterByDefault) {
  CompleteOnNudge(SECOND);
  HostSaga();
  Nudge();
  Start();
  Nudge();
  Start();

  EXPECT_THAT(inspector_.Dead("Saga"),
              UnorderedElementsAre("failed: no saga runs for key \"k\", and probe.Probe/Nudge starts none",
                                   "failed: the saga for key \"k\" expects no probe.Probe/Nudge in FIRST",
                                   "failed: the saga for key \"k\" expects no probe.Probe/Do in FIRST"));
  EXPECT_TRUE(absl::IsFailedPrecondition(proxy_.Nudge(MakeNote("k"), {.delivery = Delivery::kDirect})));
}

TEST_F(SagaTest, AnUnexpectedEventMayBeIgnored) {
  CompleteOnNudge(SECOND);
  saga_.WhenUnexpected(Unexpected::kIgnore);
  HostSaga();
  Nudge();

  EXPECT_EQ(inspector_.Queue("Saga").handled(), 1);
  ExpectNothingLeft();
}

TEST_F(SagaTest, APostponedEventLetsTheEventsThatItWaitsForPass) {
  CompleteOnNudge(SECOND);
  saga_.WhenUnexpected(Unexpected::kPostpone);
  HostSaga();
  HostAnswerer();
  Nudge();
  Start();
  broker_.Advance(absl::Seconds(1));

  EXPECT_THAT(journal_.entries(), ElementsAre("answer k to q", "completed"));
  ExpectNothingLeft();
}

TEST_F(SagaTest, APostponedEventEndsAsADeadLetter) {
  CompleteOnNudge(SECOND);
  saga_.WhenUnexpected(Unexpected::kPostpone);
  HostSaga();
  Nudge();

  broker_.Advance(absl::Minutes(17));
  EXPECT_THAT(inspector_.Dead("Saga"), IsEmpty());
  broker_.Advance(absl::Seconds(3));
  EXPECT_THAT(inspector_.Dead("Saga"), ElementsAre(HasSubstr("no saga runs")));
}

TEST_F(SagaTest, AStartWithoutAKeyOrAPhaseIsADeadLetter) {
  saga_.StartOn(ProbeMethods::kNudge, [](Step&, const Note&) {});
  HostSaga();
  ASSERT_EQ(proxy_.Do(MakeNote("")), absl::OkStatus());
  Nudge();

  EXPECT_THAT(inspector_.Dead("Saga"),
              UnorderedElementsAre(HasSubstr("state belongs to a key"), HasSubstr("must enter a phase")));
  EXPECT_THAT(inspector_.Waiting("Answerer"), IsEmpty());
}

TEST_F(SagaTest, TypedEventsStartAndDriveASaga) {
  TestSaga saga;
  saga.StartOn(EventOf<Note>(), [](auto& step, const Note& note) {
    step.data() = note;
    step.Become(FIRST);
  });
  saga.In(FIRST).On(EventOf<Bell>(), [this](auto& step, const auto&) {
    Log(step.data().text());
    step.Complete();
  });
  ServiceApplication application("Saga", broker_.client_options());
  ASSERT_EQ(application.Add(saga).Subscribe<Note>("#").Subscribe<Bell>("#").Start(), absl::OkStatus());

  Bell bell;
  bell.set_key("b");
  ASSERT_TRUE(client_.Publish("opened", MakeNote("a", "first")).ok());
  ASSERT_TRUE(client_.Publish("opened", MakeNote("b", "second")).ok());
  ASSERT_TRUE(client_.Publish("rung", bell).ok());
  broker_.Settle();

  EXPECT_THAT(journal_.entries(), ElementsAre("second"));
  EXPECT_THAT(inspector_.StateKeys("Saga"), ElementsAre("a"));
}

}  // namespace
}  // namespace waybill::atomic_test
