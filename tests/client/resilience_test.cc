// Edge cases: closing, polling, and limits that change under them.

#include <future>
#include <stdexcept>

#include "tests/client/fixture.h"
#include "tests/client/restartable_broker.h"
#include "waybill/interceptor.h"

namespace waybill::story {
namespace {

using enum absl::StatusCode;
using test_support::Eventually;

class Hook final : public Interceptor {
 public:
  explicit Hook(std::function<void(Outgoing&)> before) : before_(std::move(before)) {}

  absl::Status BeforeCall(Outgoing& call) override {
    before_(call);
    return absl::OkStatus();
  }

 private:
  std::function<void(Outgoing&)> before_;
};

TEST(ResilienceTest, AnInterceptorThatThrowsAtAHandlersSendFailsTheAttempt) {
  const testing::TestBroker broker;
  const auto thrower = std::make_shared<Hook>([](Outgoing&) { throw std::runtime_error("no credentials"); });
  const Client desk = broker.Connect("Desk", {.interceptors = {thrower}});
  ASSERT_THAT(desk.OnMessage(
                  [](Context& context, const std::string&) { return context.Send("Log", "x").ToString(); }),
              IsOk());

  EXPECT_THAT(broker.Connect("Shop").Request("Desk", "x"), Fails(kUnknown, "no credentials"));
}

TEST(ResilienceTest, AnInterceptorCanChangeTheDeliveryRule) {
  const testing::TestBroker broker;
  const auto safer =
      std::make_shared<Hook>([](Outgoing& call) { call.options.delivery = Delivery::kPersistent; });
  ASSERT_THAT(
      broker.Connect("Shop", {.interceptors = {safer}}).Send("Desk", "x", {.delivery = Delivery::kDirect}),
      IsOk());

  const Client desk = broker.Connect("Desk");
  EXPECT_EQ(Must(desk.Receive()).context().delivery(), Delivery::kPersistent);
}

TEST(ResilienceTest, PollingWithoutATimeoutGetsMessages) {
  const testing::TestBroker broker;
  ASSERT_THAT(broker.Connect("Shop").Send("Desk", "x"), IsOk());

  const Client desk = broker.Connect("Desk");
  EXPECT_TRUE(Eventually([&] { return desk.Receive(absl::ZeroDuration()).ok(); }));
}

TEST(ResilienceTest, AClosedClientTakesNoHandler) {
  RestartableBroker broker;
  const Client desk = Must(Client::Connect("Desk", {.broker = broker.address(), .reconnect = false}));
  broker.Stop();
  ASSERT_THAT(desk.Receive(), Fails(kUnavailable, "lost the connection"));
  desk.Close().IgnoreError();

  EXPECT_THAT(desk.OnMessage([](Context&, const std::string&) { return ""; }),
              Fails(kUnavailable, "lost the connection"));
}

TEST(ResilienceTest, CloseEndsAFirstReceiveThatWaitsForTheBroker) {
  RestartableBroker broker;
  const Client desk = Must(Client::Connect("Desk", {.broker = broker.address()}));
  broker.Stop();
  ASSERT_TRUE(Eventually([&] { return !desk.connected(); }));
  std::future<absl::Status> receiving = std::async([&] { return desk.Receive().status(); });
  ASSERT_EQ(receiving.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);

  desk.Close(absl::ZeroDuration()).IgnoreError();
  EXPECT_THAT(receiving.get(), Fails(kCancelled, "closed"));
}

TEST(ResilienceTest, APendingMessageOverALoweredLimitIsRefusedAndBlocksNothing) {
  RestartableBroker broker;
  const Client shop = Must(Client::Connect("Shop", {.broker = broker.address()}));
  broker.Stop();
  const Call<std::string> large = shop.Start("Desk", {.payload = std::string(20 * core::kMiB, 'x')});
  broker.settings().max_message_bytes = core::kMiB;
  broker.Start();

  EXPECT_THAT(shop.Send("Desk", "small"), IsOk());
  EXPECT_THAT(large.Result(), IsRefused(kInvalidArgument, "20971520 bytes, over the broker's limit"));
}

TEST(ResilienceTest, NoPayloadIsCutWhenTheLimitIsLoweredAndRaised) {
  RestartableBroker broker;
  const Client shop = Must(Client::Connect("Shop", {.broker = broker.address()}));
  broker.Stop();
  // Far more than one lane's credit, so most of them still wait in the client when the limit is raised.
  const std::string payload(1000, 'x');
  std::vector<Call<std::string>> calls;
  while (calls.size() < 20'000) calls.push_back(shop.Start("Desk", {.payload = payload}));
  broker.settings().max_message_bytes = 100;
  broker.Start();
  EXPECT_THAT(calls.front().Result(),
              IsRefused(kInvalidArgument, "1000 bytes, over the broker's limit of 100"));
  broker.settings().max_message_bytes = core::kMiB;
  broker.Reload();

  const auto accepted = std::ranges::count_if(calls, [](const auto& call) { return call.Result().ok(); });
  admin::Request request;
  request.mutable_find();
  const admin::Response stored = Must(Admin(shop).AskAll(request));
  EXPECT_EQ(stored.messages_size(), accepted);
  for (const admin::MessageReport& report : stored.messages())
    ASSERT_EQ(report.message().payload().size(), 1000);
}

TEST(ResilienceTest, AnAcceptedCallIsNotDisownedWhenItsClientsOfferIsRefused) {
  RestartableBroker broker;
  const Client shop = Must(Client::Connect("Shop", {.broker = broker.address()}));
  ASSERT_THAT(shop.OnMessage([](Context&, const std::string&) { return ""; }), IsOk());
  const Call<std::string> call = shop.Start("Desk", {.payload = "x", .wants_result = true});
  ASSERT_THAT(call.Accepted(), IsOk());

  broker.Stop();
  broker.settings().applications.emplace_back().set_name("Desk");
  broker.Start();

  EXPECT_TRUE(MayHaveRun(call.Result().status()));
  EXPECT_THAT(call.Result(), Fails(kNotFound, "no application \"Shop\""));
}

TEST(ResilienceTest, SlowCallbacksHoldTheCallerBack) {
  const testing::TestBroker broker;
  const Client shop = broker.Connect("Shop", {.max_pending_messages = 1});
  const Client desk = broker.Connect("Desk");
  std::promise<void> entered;
  std::promise<void> released;
  shop.Start("Desk", {.wants_result = true}).OnDone([&](const auto&) {
    entered.set_value();
    released.get_future().wait();
  });
  Must(desk.Receive()).Acknowledge();
  entered.get_future().wait();

  EXPECT_THAT(shop.Send("Desk", "x", {.timeout = absl::Milliseconds(1)}),
              Fails(kResourceExhausted, "callbacks"));
  released.set_value();
  EXPECT_THAT(shop.Send("Desk", "x"), IsOk());
}

}  // namespace
}  // namespace waybill::story
