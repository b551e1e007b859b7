// Workers that are stopped, die or freeze, and a caller whose connection is cut.
#include <csignal>

#include "tests/e2e/fixture.h"
#include "tests/support/relay.h"
#include "worker.waybill.h"

namespace waybill::e2e_test {
namespace {

using e2e::Task;

Task MakeTask(int number, Task::Action action = Task::SUCCEED) {
  Task task;
  task.set_number(number);
  task.set_action(action);
  return task;
}

class WorkerTest : public BrokerTest {
 protected:
  using BrokerTest::BrokerTest;

  void Post(int number, Task::Action action = Task::SUCCEED) const {
    ASSERT_EQ(proxy_.Work(MakeTask(number, action)), absl::OkStatus());
  }

  void PostRange(int first, int last) const {
    for (int number = first; number <= last; ++number) Post(number);
  }

  bool AwaitHandled(uint64_t count) const {
    return Eventually([&] { return StatusOf("Worker").handled() == count; });
  }

  const e2e::WorkerProxy proxy_{Connect("Caller"), "Worker"};
};

TEST_F(WorkerTest, SigtermLetsTheRunningHandlerFinishAndStartsNoOther) {
  const auto worker = StartWorker();
  Post(1, Task::HOLD);
  Post(2);
  worker->AwaitLine("started 1.");
  worker->Signal(SIGTERM);
  ASSERT_TRUE(Eventually([&] { return StatusOf("Worker").instances() == 0; }));
  EXPECT_TRUE(worker->running());

  worker->CloseInput();
  EXPECT_EQ(worker->Wait(), 0) << worker->err();
  EXPECT_EQ(worker->out(), "started 1.\nfinished 1.\n");
  EXPECT_EQ(StatusOf("Worker").handled(), 1);
  const std::string left = CliLine({"queue", "peek", "Worker", "--json"});
  EXPECT_EQ(JsonAt(left, "payload.number"), "2");
  EXPECT_EQ(JsonAt(left, "attempts"), "0");
}

TEST_F(WorkerTest, AWorkerWaitsForItsBrokerAndCanBeStoppedMeanwhile) {
  Post(1);
  broker_.Kill();
  const auto patient = StartProgram({"e2e_worker"});
  const auto stopped = StartProgram({"e2e_worker"});
  patient->AwaitLine(broker_.address());
  stopped->AwaitLine(broker_.address());
  stopped->Signal(SIGTERM);
  EXPECT_EQ(stopped->Wait(), 0) << stopped->err();

  broker_.Start();
  patient->AwaitLine("finished 1.");
}

TEST_F(WorkerTest, APayloadThatEndsItsWorkerIsTheOnlyDeadLetter) {
  CliLine({"app", "add", "Worker", "--attempts", "2", "--retry-first", "1ms"});
  PostRange(1, 100);
  Post(101, Task::EXIT);
  PostRange(102, 201);

  int deaths = 0;
  auto worker = StartProgram({"e2e_worker"});
  ASSERT_TRUE(Eventually([&] {
    if (worker->running()) return StatusOf("Worker").messages() == 0;
    ++deaths;
    worker = StartProgram({"e2e_worker"});
    return false;
  }));

  EXPECT_GE(deaths, 2);
  EXPECT_EQ(StatusOf("Worker").handled(), 200);
  const std::string letter = CliLine({"dead", "list", "--json"});
  EXPECT_EQ(JsonAt(letter, "payload.number"), "101");
  EXPECT_EQ(JsonAt(letter, "reason"), "exhausted");
}

// The broker must not count the frozen worker as gone during the test.
class PatientBrokerTest : public WorkerTest {
 protected:
  PatientBrokerTest() : WorkerTest("[broker]\nheartbeat_timeout = '1h'\n") {}
};

TEST_F(PatientBrokerTest, AFrozenWorkerHoldsLittleWhileTheOtherGoesOn) {
  constexpr int kTasks = 10'000;
  const auto frozen = StartWorker();
  const auto busy = StartWorker();
  frozen->Signal(SIGSTOP);
  for (int number = 1; number < kTasks; ++number) proxy_.async().Work(MakeTask(number));
  Post(kTasks);

  admin::ApplicationStatus status;
  ASSERT_TRUE(Eventually([&] {
    status = StatusOf("Worker");
    return status.messages() == status.running() &&
           status.running() <= static_cast<uint64_t>(ClientOptions().prefetch);
  }));
  EXPECT_EQ(status.instances(), 2);
  EXPECT_EQ(status.handled() + status.running(), kTasks);

  frozen->Signal(SIGCONT);
  ASSERT_TRUE(AwaitHandled(kTasks));
  EXPECT_EQ(Lines(frozen->out()).size() + Lines(busy->out()).size(), 2 * kTasks)
      << "each starts and finishes once";
}

class ImpatientBrokerTest : public WorkerTest {
 protected:
  ImpatientBrokerTest() : WorkerTest("[broker]\nheartbeat_timeout = '2s'\n") {}
};

TEST_F(ImpatientBrokerTest, WhatAFrozenWorkerHoldsGoesToTheOther) {
  const auto frozen = StartWorker();
  Post(1, Task::HOLD);
  frozen->AwaitLine("started 1.");
  const auto busy = StartWorker();
  busy->CloseInput();
  frozen->Signal(SIGSTOP);
  PostRange(2, 50);

  ASSERT_TRUE(AwaitHandled(50));
  EXPECT_THAT(busy->out(), HasSubstr("finished 1."));
  EXPECT_EQ(StatusOf("Worker").dead(), 0);
}

TEST_F(WorkerTest, CallsThatWaitForResultsSurviveACutConnection) {
  constexpr int kCalls = 100;
  test_support::Relay relay(broker_.address());
  const Client client = Connect("Remote", {.broker = relay.address()});
  const e2e::WorkerProxy remote(client, "Worker");
  std::vector<Call<e2e::Answer>> calls;
  calls.reserve(kCalls);
  for (int number = 0; number < kCalls; ++number) {
    // The worker stops halfway, so that some results are made during the outage and some after it.
    calls.push_back(
        remote.async().SquareLater(MakeTask(number, number == kCalls / 2 ? Task::HOLD : Task::SUCCEED)));
  }
  ASSERT_EQ(calls.back().Accepted(kWait).status(), absl::OkStatus());

  relay.SetRefusing(true);
  relay.Cut();
  ASSERT_TRUE(Eventually([&] { return !client.connected(); }));
  const auto worker = StartWorker();
  ASSERT_TRUE(AwaitHandled(kCalls / 2));
  relay.SetRefusing(false);
  ASSERT_TRUE(Eventually([&] { return client.connected(); }));
  worker->CloseInput();

  for (int number = 0; number < kCalls; ++number) {
    const absl::StatusOr<e2e::Answer> answer = calls[number].Result(kWait);
    ASSERT_EQ(answer.status(), absl::OkStatus());
    EXPECT_EQ(answer->square(), number * number);
  }
  EXPECT_THAT(Lines(worker->out()), SizeIs(2 * kCalls));
}

TEST_F(WorkerTest, ACallIntoASilentConnectionIsSentAgainOnANewOne) {
  test_support::Relay relay(broker_.address());
  const e2e::WorkerProxy remote(Connect("Remote", {.broker = relay.address()}), "Worker");
  relay.Swallow();
  EXPECT_EQ(remote.Work(MakeTask(1), {.timeout = kWait}), absl::OkStatus());
  EXPECT_GE(relay.connections(), 2);
  EXPECT_EQ(StatusOf("Worker").messages(), 1);
}

}  // namespace
}  // namespace waybill::e2e_test
