// A user's program, written against the whole public API of release 0.1. Every later release must build and
// run it as it is.
#include <array>
#include <atomic>
#include <cstdlib>
#include <future>
#include <iostream>
#include <source_location>

#include "release_0_1.waybill.h"
#include "release_0_1.waybill_mock.h"
#include "waybill/admin.h"
#include "waybill/builtin.waybill.h"
#include "waybill/interceptor.h"
#include "waybill/saga.h"
#include "waybill/testing/test_broker.h"
#include "waybill/testing/test_context.h"
#include "waybill/transactional_router.h"

namespace old {
namespace {

using waybill::Context;
using waybill::Delivery;
using waybill::testing::TestBroker;

constexpr absl::Duration kMinute = absl::Minutes(1);

void Check(bool holds, std::source_location place = std::source_location::current()) {
  if (holds) return;
  std::cerr << "line " << place.line() << " does not hold\n";
  std::abort();
}

Form FormOf(const std::string& name) {
  Form form;
  form.set_name(name);
  return form;
}

class Desk final : public DeskSkeleton {
 public:
  absl::Status File(Context& context, const Form& form) override {
    if (form.name() == "late" && context.attempt() == 1)
      return waybill::RetryAfter(absl::AbortedError("soon"), kMinute);
    if (form.name() == "wrong") return waybill::Permanent(absl::AbortedError("never"));
    Form& filed = context.State<Form>();
    filed.set_count(filed.count() + 1);
    context.Publish("forms.filed", form);
    return absl::OkStatus();
  }
  absl::StatusOr<Form> Copy(Context& context, const Form& /*form*/) override { return context.State<Form>(); }
  void Stamp(Context& context, const Form& /*form*/, waybill::Responder<Form> responder) override {
    responder.Finish(
        FormOf(context.caller().ToString() + context.headers().at("by") + context.correlation_id()));
  }
  absl::Status Shred(Context& /*context*/, const std::vector<Form>& forms) override {
    shredded += forms.size();
    return absl::OkStatus();
  }

  std::atomic<size_t> shredded = 0;
};

struct Counter final : waybill::Interceptor {
  absl::Status BeforeCall(waybill::Outgoing& call) override {
    call.options.headers["by"] = "+";
    call.note =
        call.to.ToString() + std::string(call.method) + std::string(call.topic) + std::string(call.payload);
    return absl::OkStatus();
  }
  void AfterCall(const waybill::Completed& call) override {
    Check(call.note.has_value() && (!call.status.ok() || !call.id.empty()));
  }
  absl::Status BeforeHandler(Context& /*context*/) override { return absl::OkStatus(); }
  void AfterHandler(Context& /*context*/, absl::Status& status) override { handled += status.ok() ? 1 : 0; }

  std::atomic<int> handled = 0;
};

void UseTypedCalls(TestBroker& broker) {
  const auto counter = std::make_shared<Counter>();
  const waybill::ClientOptions options{
      .broker = broker.address(),
      .token = "",
      .tls = {.authority = "", .certificate = "", .key = ""},
      .connect_timeout = kMinute,
      .timeout = kMinute,
      .reconnect = true,
      .send_only = false,
      .max_pending_messages = 100,
      .max_pending_bytes = 100'000,
      .interceptors = {counter},
      .concurrency = 2,
      .prefetch = 8,
      .retry = {.attempts = waybill::RetryPolicy::kUnlimited, .first = kMinute, .max = kMinute},
      .handler_timeout = kMinute};
  Desk desk;
  std::atomic<int> events = 0;
  waybill::ServiceApplication application("Desk", options);
  application.Add(desk)
      .Retry(DeskMethods::kFile, {.attempts = 3})
      .Subscribe<Form>("forms.*", [&](Context& context, const Form&) {
        events += context.topic() == "forms.filed" && !context.parent().empty() ? 1 : 0;
        return absl::OkStatus();
      });
  Check(application.Start().ok() && application.client().connected());

  const waybill::Client client = waybill::Client::Connect("Visitor", options).value();
  const DeskProxy proxy(client, "Desk@" + client.node(), {.delivery = std::nullopt, .timeout = kMinute});
  Check(proxy.File(FormOf("late")).ok() && proxy.File(FormOf("wrong")).ok());
  Check(proxy.Shred(FormOf("a")).ok() && proxy.Shred(FormOf("b"), {.delivery = Delivery::kTransient}).ok());
  const waybill::MessageId id = proxy.post()
                                    .Stamp(FormOf("a"), {.delivery = Delivery::kPersistent,
                                                         .key = "k",
                                                         .delay = kMinute,
                                                         .at = std::nullopt,
                                                         .ttl = absl::Hours(1),
                                                         .idempotency_key = "once",
                                                         .timeout = kMinute,
                                                         .headers = {{"a", "b"}},
                                                         .correlation_id = "c",
                                                         .parent = {}})
                                    .value();
  const waybill::Call<Form> never = proxy.async().Stamp(FormOf("b"), {.at = broker.now() + kMinute});
  Check(never.Accepted(kMinute).value() == never.id() && never.Cancel().ok());
  broker.Advance(2 * kMinute);

  Check(client.Attach<Form>(waybill::MessageId::Parse(id.ToString()).value()).Result(kMinute)->name() ==
        "Visitor@test+c");
  Check(waybill::Channel(client, "Desk").Call(DeskMethods::kCopy, FormOf("late"))->count() == 1);
  Check(desk.shredded == 2 && events == 1 && counter->handled >= 5);
  Check(waybill::InstanceProxy(client, "Desk").Ping({})->services(0).name() == "old.Desk");

  const waybill::Admin admin(client);
  waybill::admin::Request request;
  request.mutable_list_dead();
  const waybill::admin::MessageReport letter = admin.AskAll(request)->messages(0);
  Check(waybill::ReasonName(letter.reason()) == "failed" && admin.Ask(request, kMinute).ok());
  Check(admin.Trace(waybill::FromWire(letter.message().id()))->state() ==
        waybill::admin::MessageReport::DEAD);
  Check(admin.Follow(id)->unreachable.empty() && waybill::ToWire(id).number() == id.number());
  Check(application.Shutdown(kMinute).ok());

  std::promise<absl::Status> ended;
  proxy.async().Copy(FormOf("a")).OnDone([&](const absl::StatusOr<Form>& copy) {
    ended.set_value(copy.status());
  });
  const absl::Status offline = ended.get_future().get();
  Check(!waybill::MayHaveRun(offline) && waybill::ProgressOf(offline) == waybill::Progress::kDidNotRun);
  Check(waybill::MessageIdOf(offline).has_value() && client.Close(kMinute).ok());
}

void UseRawMessagesAndTheRouter(TestBroker& broker) {
  const waybill::Client sender = broker.Connect("Sender");
  const waybill::Client inbox = broker.Connect("Inbox");
  Check(inbox.Subscribe("news.#").ok() && sender.Publish("news.today", "rain")->subscribers == 1);
  waybill::Received received = inbox.Receive(kMinute).value();
  Check(received.payload() == "rain" && received.context().caller().application() == "Sender");
  received.Acknowledge();
  Check(inbox.Unsubscribe("news.#").ok() && sender.Publish("news.today", FormOf("a"))->subscribers == 0);

  waybill::TransactionalRouter router(
      "Sorter",
      [](const waybill::RoutedMessage& message) {
        return std::vector<waybill::Address>{message.payload + message.envelope.key};
      },
      {.batch_size = 10, .on_bad_message = nullptr, .client = broker.client_options()});
  Check(router.Start().ok());
  const auto routed = sender.Start("Sorter", {.method = "",
                                              .payload = "Inbox",
                                              .wants_result = true,
                                              .delivery = Delivery::kPersistent,
                                              .topic = ""});
  inbox.Receive(kMinute)->Reply("sorted");
  Check(routed.Result(kMinute).value() == "sorted" && router.Shutdown().ok());
  Check(sender.Send("Inbox", "no").ok());
  inbox.Receive(kMinute)->Reject(absl::InvalidArgumentError("no"));
  inbox.SetSendOnly(true);
  Check(sender.Cancel(sender.Send("Inbox", "unread", {.delay = kMinute}).value()).ok());

  const waybill::Client echo = broker.Connect("Echo");
  Check(echo.OnMessage([](Context&, const std::string& payload) { return payload; }).ok());
  Check(sender.Request("Echo", "hello").value() == "hello");
  Check(waybill::Address("Echo@test").node() == "test" && !waybill::Address("a b").Check().ok());
}

void UseASaga(TestBroker& broker) {
  std::atomic<int> compensated = 0;
  waybill::Saga<Form, Phase> saga("old.Case");
  saga.StartOn(CaseMethods::kOpen, [](auto& step, const Form& form) {
    step.data() = form;
    step.Request("Desk", DeskMethods::kCopy, form, CaseMethods::kOnCopied);
    step.Undo("Desk", DeskMethods::kShred, form);
    step.Become(COPYING);
  });
  saga.In(COPYING)
      .On(CaseMethods::kOnCopied, [](auto& step, const Form&) { step.Become(RESTING, kMinute); })
      .OnFailure([](auto& step, const absl::Status& why) { step.Compensate(why); });
  saga.In(RESTING)
      .On(waybill::EventOf<Form>(), [](auto& step, const Form&) { step.Complete(); })
      .OnTimeout([](auto& step) { step.Compensate(absl::CancelledError(step.context().key())); });
  saga.OnCompensated([&](auto&, const absl::Status&) { ++compensated; });
  saga.WhenUnexpected(waybill::Unexpected::kIgnore);
  Desk desk;
  waybill::ServiceApplication cases("Cases", broker.client_options());
  waybill::ServiceApplication desks("Desk", broker.client_options());
  Check(cases.Add(saga).Subscribe<Form>("cases.closed").Start().ok() && desks.Add(desk).Start().ok());
  Check(CaseProxy(broker.Connect("Visitor"), "Cases").Open(FormOf("a")).ok());
  broker.Advance(2 * kMinute);
  Check(compensated == 1 && desk.shredded == 1);
}

void UseTheTestingTools() {
  waybill::testing::TestContext context({.id = {"hub", 1, 2},
                                         .caller = "Shop@edge",
                                         .method = "old.Desk/Stamp",
                                         .delivery = Delivery::kDirect,
                                         .key = "k",
                                         .headers = {{"by", "-"}},
                                         .attempt = 2,
                                         .parent = {},
                                         .correlation_id = "c",
                                         .accepted_at = absl::UnixEpoch(),
                                         .trail = {{.node = "edge"}},
                                         .topic = "",
                                         .request_status = std::nullopt});
  Check(context.id().node() == "hub" && context.method() == context.envelope().method &&
        context.delivery() == Delivery::kDirect);
  Check(context.accepted_at() == context.trail()[0].arrived_at && context.request_status().ok());
  context.SetState(FormOf("kept"));
  Check(context.State<Form>().name() == "kept");
  context.Send("Desk", DeskMethods::kFile, FormOf("a"));
  context.Send("Inbox", "raw");
  context.Request("Desk", DeskMethods::kCopy, FormOf("a"), CaseMethods::kOnCopied);
  context.Publish("news", "raw");
  context.SendToSelf(DeskMethods::kFile, FormOf("a"), {.delay = kMinute});
  context.Cancel({"hub", 1, 1});
  context.Cancel();
  Check(context.sent().size() == 5 && context.cancels().size() == 1 && context.misuse().ok() &&
        context.cancelled());

  const waybill::testing::TestReply<Form> reply;
  Desk().Stamp(context, FormOf("a"), reply.responder());
  Check(reply.finished() && reply.Get()->name() == "Shop@edge-c");

  const MockDeskProxy mock;
  EXPECT_CALL(mock, Copy).WillOnce(testing::Return(FormOf("mocked")));
  Check(static_cast<const DeskProxy&>(mock).Copy(FormOf("a"))->name() == "mocked");
  Check(waybill::Call<Form>::Finished(FormOf("done")).Result()->name() == "done");
}

}  // namespace
}  // namespace old

int main() {
  waybill::testing::TestBroker broker(
      {.node = "test", .applications = {}, .start = absl::Now(), .nodes = {}, .routes = {}});
  old::UseTypedCalls(broker);
  old::UseRawMessagesAndTheRouter(broker);
  broker.StepWallClock(absl::Hours(-1));
  broker.Restart();
  old::UseASaga(broker);
  broker.Settle();
  old::UseTheTestingTools();

  std::array<std::string, 2> words{"old", "--help"};
  std::array<char*, 2> arguments{words[0].data(), words[1].data()};
  return waybill::ServiceApplication("Desk").Run(2, arguments.data());
}
