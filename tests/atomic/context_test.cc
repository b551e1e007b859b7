// What a handler does through its context: state, sends, requests and cancels.
#include <atomic>
#include <functional>
#include <stdexcept>

#include "tests/atomic/fixture.h"
#include "tests/support/relay.h"

namespace waybill::atomic_test {
namespace {

using Reply = absl::StatusOr<Note>;
using Ending = std::function<absl::Status(Context&)>;

CallOptions Queued() { return {.delivery = Delivery::kPersistent}; }

// Appends the note's text to its key's state, sends it on, and replies with the state, unless `ending_`
// fails.
class OutcomeTest : public OneNodeTest, public ::testing::WithParamInterface<Delivery> {
 protected:
  OutcomeTest() {
    handlers_.On(ProbeMethods::kAsk, [this](Context& context, const Note& note) -> Reply {
      Note& state = context.State<Note>();
      if (note.text().empty()) return state;
      state.mutable_text()->append(note.text());
      context.Send("Out", note.text());
      if (absl::Status ended = ending_(context); !ended.ok()) return ended;
      return state;
    });
    application_ = &Host("Keeper", handlers_, {.concurrency = 4, .retry = {.attempts = 1}});
  }

  Reply Append(const std::string& text, const std::string& key = "k") {
    return keeper_.Ask(MakeNote(key, text));
  }
  std::string State(const std::string& key = "k") { return Append("", key).value().text(); }

  absl::Status ExpectNoTraceAfter(Ending ending) {
    EXPECT_TRUE(Append("a").ok());
    ending_ = std::move(ending);
    const absl::Status failure = Append("b").status();
    EXPECT_FALSE(failure.ok());
    EXPECT_EQ(State(), "a");
    EXPECT_THAT(inspector_.Waiting("Out"), ElementsAre("a"));
    return failure;
  }

  Handlers handlers_;
  Ending ending_ = [](Context&) { return absl::OkStatus(); };
  ServiceApplication* application_;
  const ProbeProxy keeper_{client_, "Keeper", {.delivery = GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(Rules, OutcomeTest,
                         ::testing::Values(Delivery::kPersistent, Delivery::kTransient, Delivery::kDirect));

TEST_P(OutcomeTest, StateAndSendsAreStoredOnceTheReplyIsSeen) {
  EXPECT_EQ(Append("a").value().text(), "a");
  EXPECT_EQ(Append("b").value().text(), "ab");
  EXPECT_EQ(Append("c", "other").value().text(), "c");

  broker_.Restart();
  const Inspector inspector(broker_.admin());
  ASSERT_TRUE(Eventually([&] { return inspector.Queue("Keeper").instances() == 1 && client_.connected(); }));
  EXPECT_THAT(inspector.Waiting("Out"), ElementsAre("a", "b", "c"));
  EXPECT_EQ(inspector.Queue("Keeper").messages(), 0);
  EXPECT_EQ(keeper_.Ask(MakeNote("k"), Queued()).value().text(), "ab");
}

TEST_P(OutcomeTest, AnErrorCommitsNothing) {
  EXPECT_EQ(ExpectNoTraceAfter([](Context&) { return absl::NotFoundError("no"); }).message(), "no");
}

TEST_P(OutcomeTest, AnExceptionCommitsNothing) {
  EXPECT_THAT(
      ExpectNoTraceAfter([](Context&) -> absl::Status { throw std::runtime_error("boom"); }).ToString(),
      HasSubstr("boom"));
}

TEST_P(OutcomeTest, EachMisuseCommitsNothingAndIsNamed) {
  const std::vector<std::pair<std::string, std::function<void(Context&)>>> misuses{
      {"no good", [](Context& context) { context.Send("no good", "x"); }},
      {"bad topic", [](Context& context) { context.Publish("a.*", "x"); }},
      {"another type", [](Context& context) { context.State<Bell>(); }},
      {"direct", [](Context& context) { context.Send("Out", "x", {.delivery = Delivery::kDirect}); }},
      {"key", [](Context& context) { context.Send("Out", "x", {.key = std::string(1025, 'k')}); }},
      {"at most 10000", [](Context& context) {
         for (int i = 0; i < 10'000; ++i) context.Send("Out", "x");
       }}};
  for (const auto& [named, misuse] : misuses) {
    ending_ = [&](Context& context) { return misuse(context), absl::OkStatus(); };
    EXPECT_THAT(Append("a").status().ToString(), HasSubstr(named));
  }
  ending_ = [](Context&) { return absl::OkStatus(); };
  EXPECT_THAT(Append("a", "").status().ToString(), HasSubstr("state belongs to a key"));
  EXPECT_THAT(inspector_.StateKeys("Keeper"), IsEmpty());
  EXPECT_THAT(inspector_.Waiting("Out"), IsEmpty());
}

TEST_P(OutcomeTest, AStateMayHaveOneMebibyteAndNoMore) {
  constexpr size_t kFieldOverhead = 4;
  const std::string most((1 << 20) - kFieldOverhead, 'x');
  ASSERT_TRUE(Append(most).ok());
  EXPECT_THAT(Append("y").status().ToString(), HasSubstr("1048577 bytes, over the limit of 1048576"));
  EXPECT_TRUE(State() == most);
}

TEST_P(OutcomeTest, AClearedStateIsRemoved) {
  ASSERT_TRUE(Append("a").ok());
  EXPECT_THAT(inspector_.StateKeys("Keeper"), ElementsAre("k"));
  ending_ = [](Context& context) { return context.State<Note>().Clear(), absl::OkStatus(); };
  ASSERT_TRUE(Append("b").ok());
  EXPECT_THAT(inspector_.StateKeys("Keeper"), IsEmpty());
}

TEST_P(OutcomeTest, NoChangeIsLostAmongInstancesAndDirectCalls) {
  Host("Keeper", handlers_, {.concurrency = 4});
  std::vector<Call<Note>> calls;
  for (int i = 0; i < 100; ++i) {
    calls.push_back(keeper_.async().Ask(MakeNote("k", "x")));
    calls.push_back(keeper_.async().Ask(MakeNote("k", "x"), {.delivery = Delivery::kDirect}));
  }
  for (const Call<Note>& call : calls) ASSERT_EQ(call.Result(absl::Minutes(1)).status(), absl::OkStatus());
  EXPECT_EQ(State().size(), 200);
  EXPECT_EQ(inspector_.Queue("Out").messages(), 200);
}

TEST_P(OutcomeTest, AnOutcomeFromALostConnectionCommitsNothing) {
  ASSERT_EQ(application_->Shutdown(), absl::OkStatus());
  test_support::Relay relay(broker_.address());
  std::atomic<int> runs = 0;
  ending_ = [&](Context& context) {
    if (++runs > 1) return absl::OkStatus();
    relay.Cut();
    EXPECT_TRUE(Eventually([&] { return context.cancelled() && relay.connections() > 1; }));
    return absl::OkStatus();
  };
  ServiceApplication cut_off("Keeper", {.broker = relay.address()});
  ASSERT_EQ(cut_off.Add(handlers_).Start(), absl::OkStatus());

  const Call<Note> call = keeper_.async().Ask(MakeNote("k", "a"));
  if (GetParam() == Delivery::kDirect) {
    EXPECT_TRUE(MayHaveRun(call.Result().status()));
    EXPECT_EQ(keeper_.Ask(MakeNote("k"), Queued()).value().text(), "");
    EXPECT_THAT(inspector_.Waiting("Out"), IsEmpty());
    return;
  }
  ASSERT_TRUE(Eventually([&] { return broker_.Advance(absl::Seconds(1)), runs == 2; }));
  EXPECT_EQ(call.Result().value().text(), "a");
  EXPECT_EQ(State(), "a");
  EXPECT_THAT(inspector_.Waiting("Out"), ElementsAre("a"));
}

// Do sends its key as a request to the address in its text. OnAnswer goes into the journal.
void AskAndListen(Handlers& handlers, Journal& journal, const CallOptions& options = {}) {
  handlers.On(ProbeMethods::kDo, [options](Context& context, const Note& note) {
    const MessageId id = context.Request(note.text(), ProbeMethods::kAsk, MakeNote("theirs", note.key()),
                                         ProbeMethods::kOnAnswer, options);
    context.State<Note>().set_text(id.ToString());
    return absl::OkStatus();
  });
  handlers.On(ProbeMethods::kOnAnswer, [&journal](Context& context, const Note& answer) {
    EXPECT_EQ(context.State<Note>().text(), context.parent().ToString());
    const absl::Status status = context.request_status();
    return journal.Add(context.key() + ": " +
                       (status.ok() ? answer.text() : absl::StatusCodeToString(status.code())));
  });
}

void AnswerAsTold(Handlers& handlers) {
  handlers.On(ProbeMethods::kAsk, [](Context&, const Note& note) -> Reply {
    if (note.text() == "refuse") return absl::NotFoundError("no such thing");
    if (note.text() == "exhaust") return absl::UnavailableError("not now");
    return MakeNote("", "yes");
  });
}

class ContextTest : public OneNodeTest {
 protected:
  void Do(const std::string& key, const std::string& text = {}) {
    ASSERT_EQ(ProbeProxy(client_, "Asker").Do(MakeNote(key, text)), absl::OkStatus());
    broker_.Settle();
  }

  Handlers asker_;
  Handlers answerer_;
};

TEST_F(ContextTest, AContinuationHearsEachEndUnderItsOwnKey) {
  AskAndListen(asker_, journal_, {.ttl = absl::Minutes(1)});
  AnswerAsTold(answerer_);
  Host("Asker", asker_);
  Host("Answerer", answerer_, {.retry = {.attempts = 2}});

  for (const char* key : {"answer", "refuse", "exhaust"}) Do(key, "Answerer");
  Do("expire", "Offline");
  broker_.Advance(absl::Minutes(2));

  EXPECT_THAT(journal_.entries(), ElementsAre("answer: yes", "refuse: NOT_FOUND", "exhaust: UNAVAILABLE",
                                              "expire: DEADLINE_EXCEEDED"));
  EXPECT_THAT(inspector_.Dead("Answerer"), ElementsAre("exhausted: not now"));
}

TEST_F(ContextTest, AContinuationHearsOfAnUnknownNodeAndOfACancel) {
  AskAndListen(asker_, journal_);
  asker_.On(ProbeMethods::kNudge, [](Context& context, const Note&) {
    context.Cancel(MessageId::Parse(context.State<Note>().text()).value());
    return absl::OkStatus();
  });
  Host("Asker", asker_);

  Do("lost", "Answerer@nowhere");
  Do("withdrawn", "Offline");
  ASSERT_EQ(ProbeProxy(client_, "Asker").Nudge(MakeNote("withdrawn")), absl::OkStatus());
  broker_.Settle();

  EXPECT_THAT(journal_.entries(), ElementsAre("lost: NOT_FOUND", "withdrawn: CANCELLED"));
  EXPECT_THAT(inspector_.Waiting("Offline"), IsEmpty());
}

TEST_F(ContextTest, CancelCommitsOnlyWithTheOutcome) {
  const std::string timer = client_.Send("Out", "timer", {.delay = absl::Hours(1)}).value().ToString();
  asker_.On(ProbeMethods::kDo, [](Context& context, const Note& note) {
    context.Cancel(MessageId::Parse(note.text()).value());
    context.Cancel(context.Send("Out", "never leaves"));
    return note.key() == "fail" ? absl::NotFoundError("no") : absl::OkStatus();
  });
  Host("Asker", asker_);

  Do("fail", timer);
  EXPECT_EQ(inspector_.Queue("Out").messages(), 1);
  Do("succeed", timer);
  EXPECT_EQ(inspector_.Queue("Out").messages(), 0);
  Do("again", timer);
  EXPECT_EQ(inspector_.Queue("Asker").handled(), 2);
}

TEST_F(ContextTest, ARetryStartsFromTheStoredState) {
  asker_.On(ProbeMethods::kDo, [this](Context& context, const Note&) {
    journal_.Add(context.State<Note>().mutable_text()->append("x")).IgnoreError();
    context.Send("Out", std::to_string(context.attempt()));
    return context.attempt() < 3 ? absl::UnavailableError("later") : absl::OkStatus();
  });
  Host("Asker", asker_);

  Do("k");
  broker_.Advance(absl::Minutes(1));
  EXPECT_THAT(journal_.entries(), ElementsAre("x", "x", "x"));
  EXPECT_THAT(inspector_.Waiting("Out"), ElementsAre("3"));
}

TEST_F(ChainTest, AContinuationHearsEachEndAcrossTwoLinks) {
  Handlers asking;
  Handlers hasty;
  Handlers answering;
  AskAndListen(asking, journal_);
  AskAndListen(hasty, journal_, {.ttl = absl::Milliseconds(300)});
  AnswerAsTold(answering);
  ServiceApplication asker("Asker", edge_.options());
  ServiceApplication hasty_asker("Hasty", edge_.options());
  ServiceApplication answerer("Answerer", far_.options());
  ASSERT_EQ(asker.Add(asking).Start(), absl::OkStatus());
  ASSERT_EQ(hasty_asker.Add(hasty).Start(), absl::OkStatus());
  ASSERT_EQ(answerer.Add(answering).Retry(ProbeMethods::kAsk, {.attempts = 1}).Start(), absl::OkStatus());

  for (const char* key : {"answer", "refuse", "exhaust"}) {
    ASSERT_EQ(ProbeProxy(asker.client(), "Asker").Do(MakeNote(key, "Answerer@far")), absl::OkStatus());
  }
  ASSERT_EQ(ProbeProxy(asker.client(), "Hasty").Do(MakeNote("expire", "Offline@far")), absl::OkStatus());
  EXPECT_THAT(journal_.Await(4), UnorderedElementsAre("answer: yes", "refuse: NOT_FOUND",
                                                      "exhaust: UNAVAILABLE", "expire: DEADLINE_EXCEEDED"));

  ASSERT_EQ(answerer.Shutdown(), absl::OkStatus());
  far_.Stop();
  ASSERT_EQ(ProbeProxy(asker.client(), "Hasty").Do(MakeNote("on the way", "Answerer@far")), absl::OkStatus());
  EXPECT_EQ(journal_.Await(5).back(), "on the way: DEADLINE_EXCEEDED");
}

}  // namespace
}  // namespace waybill::atomic_test
