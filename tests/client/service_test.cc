// Hosting services: contexts, concurrency, responders, sharing, shutdown and interceptors.

#include <deque>
#include <future>

#include "tests/client/fixture.h"
#include "waybill/builtin.waybill.h"
#include "waybill/interceptor.h"
#include "waybill/testing/test_context.h"

namespace waybill::story {
namespace {

using ::testing::Field;

// Finishes no call by itself, and hands its responders to the test.
class DeferringPorch final : public PorchSkeleton {
 public:
  using PorchSkeleton::Knock;
  void Knock(Context& context, const Note& note, Responder<Note> responder) override {
    const std::scoped_lock lock(mutex_);
    knocks_.push_back({context, note, std::move(responder)});
  }

  struct Visitor {
    Context& context;
    const Note& note;
    Responder<Note> responder;
  };

  Visitor Next() {
    std::unique_lock lock(mutex_, std::defer_lock);
    const auto any = [this] {
      const std::scoped_lock look(mutex_);
      return !knocks_.empty();
    };
    if (!Eventually(any)) throw std::runtime_error("nobody knocks");
    lock.lock();
    Visitor first = std::move(knocks_.front());
    knocks_.pop_front();
    return first;
  }

 private:
  std::mutex mutex_;
  std::deque<Visitor> knocks_;
};

using ServiceTest = ClientTest;

TEST_F(ServiceTest, TheContextDescribesTheCall) {
  const absl::Time sent = broker.now();
  const MessageId id = Must(desk.post().File(NoteOf("x", "shelf-7"), {.headers = {{"tenant", "north"}}}));
  broker.Advance(Minutes(1));
  const DeskInstance instance = StartDesk();
  broker.Settle();
  const Context::Envelope seen = journal.envelopes().at(0);
  EXPECT_EQ(seen.id, id);
  EXPECT_EQ(seen.id.node(), "test");
  EXPECT_EQ(seen.caller.ToString(), "Shop@test");
  EXPECT_EQ(seen.method, "waybill.story.Desk/File");
  EXPECT_EQ(seen.key, "shelf-7");
  EXPECT_EQ(seen.headers, (Headers{{"tenant", "north"}}));
  EXPECT_EQ(seen.attempt, 1);
  EXPECT_EQ(seen.accepted_at, sent);
  EXPECT_TRUE(seen.parent.empty());
}

TEST_F(ServiceTest, AMistakeInTheSetUpIsNamed) {
  ScriptedDesk service(journal);
  EXPECT_THAT(ServiceApplication("Desk", Options()).Add(service).Add(service).Start(),
              Fails(kAlreadyExists, "waybill.story.Desk"));
  EXPECT_THAT(ServiceApplication("Desk", Options()).Add(service).Retry(PorchMethods::kRing, {}).Start(),
              Fails(kInvalidArgument, "Porch/Ring"));
  EXPECT_THAT(ServiceApplication("Desk", Options({.concurrency = 0})).Start(),
              Fails(kInvalidArgument, "concurrency"));
  EXPECT_THAT(ServiceApplication("Desk", Options({.retry = {.attempts = -2}})).Start(),
              Fails(kInvalidArgument, "retry policy"));
  EXPECT_THAT(ServiceApplication("Front desk", Options()).Start(), Fails(kInvalidArgument, "name"));
}

TEST_F(ServiceTest, AsManyHandlersRunAtOnceAsItsConcurrencySays) {
  Gate gate;
  const DeskInstance instance = StartDesk(HoldOn("slow", gate), {.concurrency = 3});
  FileAll(Texts(5, "slow"));
  gate.AwaitWaiting(3);
  EXPECT_EQ(StatusOfDesk().running(), 3);
  gate.Open();
  EXPECT_THAT(Handled(), SizeIs(5));
}

TEST_F(ServiceTest, OneWorkerCanCallAnotherService) {
  Journal attic_journal;
  const DeskInstance attic("Attic", Options(), attic_journal, {});
  const DeskInstance instance = StartDesk([&](Context&, const std::string& text) {
    const DeskProxy upstairs(instance->client(), "Attic");
    absl::Status status = upstairs.Ask(NoteOf(text + " direct")).status();
    status.Update(upstairs.Order(NoteOf(text + " queued")).status());
    return status;
  });
  EXPECT_THAT(desk.Order(NoteOf("x")), IsOk());
  EXPECT_THAT(attic_journal.Take(), ElementsAre("x direct", "x queued"));
}

TEST_F(ServiceTest, ACircleOfSingleWorkersFailsByItsDeadlineAndHoldsNothingUp) {
  const DeskInstance attic("Attic", Options(), journal, [&](Context&, const std::string&) {
    return DeskProxy(attic->client(), "Desk").Ask(NoteOf("back"), {.timeout = Milliseconds(100)}).status();
  });
  const DeskInstance instance = StartDesk([&](Context&, const std::string& text) {
    if (text != "round") return absl::OkStatus();
    // The connection is served while its only worker waits.
    EXPECT_THAT(Admin(instance->client()).Trace({"test", 1, 1}), Fails(kNotFound, ""));
    return DeskProxy(instance->client(), "Attic").Ask(NoteOf("there")).status();
  });
  EXPECT_THAT(desk.Ask(NoteOf("round")), AllOf(Fails(kDeadlineExceeded, ""), FailsHaving(Progress::kRan)));
  EXPECT_THAT(desk.Ask(NoteOf("next")), IsOk());
}

class PorchTest : public ClientTest {
 protected:
  PorchTest() { Must(application.Add(desk_service).Add(service).Start()); }

  ScriptedDesk desk_service{journal};
  DeferringPorch service;
  ServiceApplication application{"Desk", Options()};
  const PorchProxy porch{shop, "Desk"};
};

TEST_F(PorchTest, PingNamesEveryServiceWithItsVersion) {
  const PingReply reply = Must(InstanceProxy(shop, "Desk").Ping({}));
  EXPECT_EQ(reply.application(), "Desk");
  ASSERT_EQ(reply.services_size(), 2);
  EXPECT_EQ(reply.services(0).name(), "waybill.story.Desk");
  EXPECT_EQ(reply.services(0).version(), "1.2.0");
  EXPECT_EQ(reply.services(1).name(), "waybill.story.Porch");
}

TEST_F(PorchTest, TheBrokerKeepsTheSchema) {
  Must(application.Shutdown());
  Restart();
  EXPECT_THAT(AskAdmin("schema { address: 'Desk' }").schema().files(), HasSubstr("story.proto"));
  EXPECT_THAT(InstanceProxy(shop, "Desk").Ping({}), IsRefused(kUnavailable, "no instance"));
}

TEST_F(PorchTest, RespondersFreeTheWorkerAndFinishInAnyOrder) {
  const Call<Note> first = porch.async().Knock(NoteOf("first"));
  const Call<Note> second = porch.async().Knock(NoteOf("second"));
  DeferringPorch::Visitor one = service.Next();
  DeferringPorch::Visitor two = service.Next();
  EXPECT_THAT(desk.Ask(NoteOf("meanwhile")), IsOk());

  EXPECT_EQ(two.note.text(), "second");
  two.responder.Finish(absl::NotFoundError("nobody home"));
  EXPECT_THAT(second.Result(kPatience), Fails(kNotFound, "nobody home"));
  one.responder.Finish(NoteOf("come in"));
  one.responder.Finish(NoteOf("go away"));
  EXPECT_EQ(Must(first.Result(kPatience)).text(), "come in");
}

TEST_F(PorchTest, ADroppedResponderMeansTryAgain) {
  const Call<Note> direct = porch.async().Knock(NoteOf("x"), {.delivery = Delivery::kDirect});
  service.Next();
  EXPECT_THAT(direct.Result(kPatience), Fails(kUnavailable, "dropped"));

  const Call<Note> queued = porch.async().Knock(NoteOf("x"));
  service.Next();
  auto time = std::async(std::launch::async, [&] { broker.Advance(Seconds(1)); });
  DeferringPorch::Visitor again = service.Next();
  EXPECT_EQ(again.context.attempt(), 2);
  again.responder.Finish(NoteOf("come in"));
  EXPECT_THAT(queued.Result(kPatience), IsOk());
  time.get();
}

TEST_F(PorchTest, AResponderThatOutlivesItsApplicationCommitsNothing) {
  const MessageId id = Must(porch.post().Knock(NoteOf("x")));
  DeferringPorch::Visitor visitor = service.Next();
  EXPECT_THAT(application.Shutdown(absl::ZeroDuration()), Fails(kDeadlineExceeded, "not finished"));
  EXPECT_TRUE(visitor.context.cancelled());
  visitor.responder.Finish(NoteOf("too late"));
  EXPECT_EQ(Trace(id).state(), Report::NO_INSTANCE);
}

using ShutdownTest = ClientTest;

TEST_F(ShutdownTest, RunningHandlersFinishAndNothingElseStarts) {
  Gate gate;
  DeskInstance instance = StartDesk(HoldOn("slow", gate), {.concurrency = 2});
  const Call<Note> direct = desk.async().Ask(NoteOf("slow"));
  const Call<Note> queued = desk.async().Order(NoteOf("slow"));
  gate.AwaitWaiting(2);
  FileAll(Numbered(3));
  auto stopped = std::async(std::launch::async, [&] { return instance->Shutdown(kPatience); });
  AwaitInstances(0);
  EXPECT_THAT(desk.Ask(NoteOf("late")), IsRefused(kUnavailable, "no instance"));
  gate.Open();
  EXPECT_THAT(stopped.get(), IsOk());
  EXPECT_THAT(direct.Result(kPatience), IsOk());
  EXPECT_THAT(queued.Result(kPatience), IsOk());
  EXPECT_THAT(Handled(), ElementsAre("slow", "slow"));

  const DeskInstance next = StartDesk();
  EXPECT_EQ(Handled(), Numbered(3));
  EXPECT_EQ(journal.envelopes().at(2).attempt, 1);
}

TEST_F(ShutdownTest, PastTheGraceAHandlerIsCancelledAndUsesUpNoAttempt) {
  Gate gate;
  DeskInstance instance = StartDesk(HoldOn("slow", gate));
  const MessageId id = File("slow");
  gate.AwaitWaiting(1);
  EXPECT_THAT(instance->Shutdown(Milliseconds(10)), Fails(kDeadlineExceeded, "go back to the queue"));
  EXPECT_EQ(gate.waiting(), 0);
  EXPECT_EQ(Trace(id).state(), Report::NO_INSTANCE);
  EXPECT_EQ(Trace(id).attempts(), 0);
}

TEST_F(ShutdownTest, ARollingDeployUnderLoadRunsEachMessageOnce) {
  FileAll(Numbered(5000));
  for (int deploy = 0; deploy < 5; ++deploy) {
    const size_t wanted = std::min<size_t>(journal.size() + 100, 5000);
    DeskInstance instance = StartDesk();
    ASSERT_TRUE(Eventually([&] { return journal.size() >= wanted; }));
    Must(instance->Shutdown());
  }
  const DeskInstance last = StartDesk();
  EXPECT_EQ(Handled(), Numbered(5000));
}

using SharingTest = ClientTest;

TEST_F(SharingTest, IdleInstancesTakeTurns) {
  Journal other;
  const DeskInstance first = StartDesk();
  const DeskInstance second("Desk", Options(), other, {});
  for (const Delivery delivery : {Delivery::kDirect, Delivery::kPersistent}) {
    for (int i = 0; i < 20; ++i) Must(desk.Ask(NoteOf(""), {.delivery = delivery}));
    EXPECT_THAT(journal.Take(), SizeIs(10));
    EXPECT_THAT(other.Take(), SizeIs(10));
  }
}

TEST_F(SharingTest, WhatWaitsBehindASlowHandlerGoesToANewIdleInstance) {
  // A run of quick messages has earned the instance a deep buffer by the time that it meets the slow one.
  Texts texts = Numbered(600);
  texts[500] = "slow";
  FileAll(texts);
  Gate gate;
  const DeskInstance busy = StartDesk(HoldOn("slow", gate));
  gate.AwaitWaiting(1);
  const DeskInstance idle = StartDesk();
  EXPECT_THAT(journal.Take(600), ::testing::UnorderedElementsAreArray(texts));
  gate.Open();
  EXPECT_THAT(Handled(), IsEmpty());
  EXPECT_THAT(journal.envelopes(), Each(Field(&Context::Envelope::attempt, 1)));
}

// Writes each hook's call in a shared log, and can be told to misbehave.
class RecordingInterceptor final : public Interceptor {
 public:
  RecordingInterceptor(std::string name, Journal& log) : name_(std::move(name)), log_(log) {}

  absl::Status BeforeCall(Outgoing& call) override {
    Say("calls", call.to.ToString());
    call.options.headers["seen-by"] += name_;
    call.note = name_ + call.to.ToString();
    return call.options.key == "barred" ? absl::PermissionDeniedError("barred key") : absl::OkStatus();
  }
  void AfterCall(const Completed& call) override {
    EXPECT_FALSE(call.id.empty());
    EXPECT_EQ(std::any_cast<std::string>(call.note), name_ + call.to.ToString());
    Say("called", absl::StatusCodeToString(call.status.code()));
  }
  absl::Status BeforeHandler(Context& context) override {
    Say("admits", context.key());
    return context.key() == "not " + name_ ? absl::UnauthenticatedError("who?") : absl::OkStatus();
  }
  void AfterHandler(Context& context, absl::Status& status) override {
    Say("saw", absl::StatusCodeToString(status.code()));
    if (context.key() == "veto") status = absl::AbortedError("vetoed");
    if (context.key() == "throw") throw std::runtime_error("no metrics");
  }

 private:
  void Say(const char* verb, const std::string& what) {
    log_.Add(absl::StrCat(name_, " ", verb, " ", what), testing::TestContext());
  }

  std::string name_;
  Journal& log_;
};

class InterceptorTest : public ClientTest {
 protected:
  ClientOptions Witnessed() {
    return {.interceptors = {std::make_shared<RecordingInterceptor>("a", log),
                             std::make_shared<RecordingInterceptor>("b", log)}};
  }

  Journal log;
};

TEST_F(InterceptorTest, CallingHooksNestAndCanAmendOrStopACall) {
  const DeskInstance instance = StartDesk();
  const DeskProxy proxy(Connect("Shop", Witnessed()), "Desk");
  Must(proxy.Ask(NoteOf("x")));
  EXPECT_THAT(log.Take(4), ElementsAre("a calls Desk", "b calls Desk", "b called OK", "a called OK"));
  EXPECT_EQ(journal.envelopes().at(0).headers, (Headers{{"seen-by", "ab"}}));

  EXPECT_THAT(proxy.File(NoteOf("y", "barred")), IsRefused(kPermissionDenied, "barred"));
  EXPECT_THAT(log.Take(), ElementsAre("a calls Desk"));
  EXPECT_THAT(Handled(), ElementsAre("x"));
}

TEST_F(InterceptorTest, HandlingHooksNestAndCanReplaceTheHandlerOrItsResult) {
  const DeskInstance instance = StartDesk({}, Witnessed());
  Must(desk.Ask(NoteOf("plain", "k")));
  EXPECT_THAT(log.Take(), ElementsAre("a admits k", "b admits k", "b saw OK", "a saw OK"));
  EXPECT_THAT(desk.Ask(NoteOf("stopped", "not b")), Fails(kUnauthenticated, "who?"));
  EXPECT_THAT(log.Take(), ElementsAre("a admits not b", "b admits not b", "a saw UNAUTHENTICATED"));
  EXPECT_THAT(desk.Ask(NoteOf("vetoed", "veto")), Fails(kAborted, "vetoed"));
  EXPECT_THAT(Handled(), ElementsAre("plain", "vetoed"));
}

TEST_F(InterceptorTest, AHookThatThrowsFailsTheCallAsAHandlerWould) {
  const DeskInstance instance = StartDesk({}, Witnessed());
  EXPECT_THAT(desk.Ask(NoteOf("x", "throw")), Fails(kUnknown, "no metrics"));
  EXPECT_THAT(desk.Ask(NoteOf("next")), IsOk());
}

TEST_F(InterceptorTest, CallsFromAHandlerNameTheirParentAndShareItsCorrelation) {
  const DeskInstance instance = StartDesk([&](Context&, const std::string& text) {
    return text.size() < 3 ? DeskProxy(instance->client(), "Desk").File(NoteOf(text + "x"))
                           : absl::OkStatus();
  });
  const MessageId root = File("x");
  ASSERT_THAT(Handled(), ElementsAre("x", "xx", "xxx"));
  const std::vector<Context::Envelope> family = journal.envelopes();
  EXPECT_EQ(family[1].parent, root);
  EXPECT_EQ(family[2].parent, family[1].id);
  EXPECT_THAT(family, Each(Field(&Context::Envelope::correlation_id, root.ToString())));

  File("yy", {.correlation_id = "order-7"});
  ASSERT_THAT(Handled(), ElementsAre("yy", "yyx"));
  EXPECT_EQ(journal.envelopes().back().correlation_id, "order-7");
}

}  // namespace
}  // namespace waybill::story
