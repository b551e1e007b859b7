#pragma once

#include <memory>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/coroutines/flows.h"
#include "waybill/testing/test_broker.h"
#include "waybill/workflow.pb.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The applications "Flows" and "Work" at a test broker.
struct Deployment {
  Deployment() { EXPECT_EQ(work_application.Add(work).Start(), absl::OkStatus()); }

  // Replaces the instance of "Flows".
  void Deploy(Flows::Body body, waybill::ClientOptions options = {}) {
    instance = nullptr;
    flows.main = std::move(body);
    instance = AddInstance(flows, std::move(options));
  }

  std::unique_ptr<waybill::ServiceApplication> AddInstance(waybill::Service& hosted,
                                                           waybill::ClientOptions options = {}) const {
    auto added =
        std::make_unique<waybill::ServiceApplication>("Flows", broker.client_options(std::move(options)));
    EXPECT_EQ(added->Add(hosted).Start(), absl::OkStatus());
    return added;
  }

  waybill::Call<Job> Start(const std::string& key, const std::string& text = "") const {
    waybill::Call<Job> call = proxy.async().Main(JobOf(key, text));
    EXPECT_EQ(call.Accepted().status(), absl::OkStatus());
    return call;
  }

  static waybill::wire::RunSelection Select(const std::string& key, const std::string& workflow = "Main") {
    waybill::wire::RunSelection selection;
    selection.set_application("Flows");
    selection.set_method(workflow);
    selection.set_key(key);
    return selection;
  }

  waybill::wire::RunReport Report(const std::string& key, const std::string& workflow = "Main") {
    broker.Settle();
    return broker.admin().GetRun(Select(key, workflow)).value_or(waybill::wire::RunReport());
  }

  waybill::testing::TestBroker broker;
  Work work;
  waybill::ServiceApplication work_application{"Work", broker.client_options()};
  Flows flows;
  std::unique_ptr<waybill::ServiceApplication> instance;
  FlowsProxy proxy{broker.Connect("Shop"), "Flows"};
};

// The text of a call's reply, or its error's message.
inline std::string TextOf(const waybill::Call<Job>& call) {
  const absl::StatusOr<Job> result = call.Result(absl::Seconds(30));
  return result.ok() ? result->text() : std::string(result.status().message());
}

// Reserves, waits two days for a note, sleeps, and charges.
inline Task<Job> Ship(Workflow& flow, Job job) {
  flow.Undo("Work", WorkMethods::kUndo, job);
  const absl::StatusOr<Job> held = co_await flow.Call("Work", WorkMethods::kDo, job);
  if (!held.ok()) co_return held.status();
  flow.SetStatus("waiting for approval");
  const absl::StatusOr<Job> note = co_await flow.Signal(FlowsMethods::kNote, absl::Hours(48));
  if (!note.ok()) co_return note.status();
  const absl::Status slept = co_await flow.Sleep(absl::Minutes(5));
  if (!slept.ok()) co_return slept;
  co_return co_await flow.Run("charge", [&](Step&) { return Text(held->text() + ", " + note->text()); });
}

}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
