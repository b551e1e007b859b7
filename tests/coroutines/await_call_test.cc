// co_await on a waybill::Call, in a coroutine that is no workflow.
#include <coroutine>
#include <exception>
#include <future>

#include "tests/coroutines/host_fixture.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

// A coroutine that starts at once, and gives its result through a future.
struct FutureText {
  struct promise_type {
    FutureText get_return_object() { return {promise.get_future()}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(const std::string& value) { promise.set_value(value); }
    void unhandled_exception() { promise.set_exception(std::current_exception()); }

    std::promise<std::string> promise;
  };

  std::future<std::string> text;
};

FutureText CallInTurn(WorkProxy work) {
  const waybill::Call<Job> first = work.async().Do(Text("one"));
  const absl::StatusOr<Job> done = co_await first;
  const waybill::Call<google::protobuf::Empty> second = work.async().Tell(done.value());
  const absl::Status told = co_await second;
  const waybill::Call<Job> third = work.async().Do(Text("bad"));
  const absl::StatusOr<Job> refused = co_await third;
  co_return done->text() + ", " + told.ToString() + ", " + std::string(refused.status().message());
}

TEST(AwaitCallTest, GivesRepliesAndErrors) {
  const Deployment deployment;
  EXPECT_EQ(CallInTurn(WorkProxy(deployment.broker.Connect("Shop"), "Work")).text.get(),
            "did one, OK, a bad job");
}

FutureText AwaitOften(waybill::Call<Job> call, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text = (co_await call).value().text();
  co_return text;
}

TEST(AwaitCallTest, ACallThatHasEndedUsesNoStack) {
  EXPECT_EQ(AwaitOften(waybill::Call<Job>::Finished(Text("ready")), 50'000).text.get(), "ready");
}

TEST(AwaitCallTest, ClosingTheClientResumesTheCoroutine) {
  const waybill::testing::TestBroker broker;
  const waybill::Client client = broker.Connect("Shop");
  const waybill::Call<Job> never = FlowsProxy(client, "Flows").async().Main(JobOf("a"));
  FutureText waiting = AwaitOften(never, 1);
  ASSERT_EQ(never.Accepted().status(), absl::OkStatus());
  client.Close(absl::ZeroDuration()).IgnoreError();
  EXPECT_THROW(waiting.text.get(), absl::BadStatusOrAccess);
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
