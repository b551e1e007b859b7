#pragma once

#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/coroutines/flows.h"
#include "tests/coroutines/test_journal.h"

namespace flows {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// One run of Flows.Main, without a broker.
class EngineTest : public ::testing::Test {
 protected:
  using Commands = waybill::test_support::TestJournal::Commands;

  Commands Start(Flows::Body body) {
    flows_.main = std::move(body);
    return journal_.Start(JobOf("order-1", "input"));
  }
  void Deploy(Flows::Body body) {
    journal_.Evict();
    flows_.main = std::move(body);
  }
  Commands Reply(uint32_t step, const std::string& text) {
    return journal_.Finish(step, Text(text).SerializeAsString());
  }
  Commands Note(const std::string& text) { return journal_.Signal(FlowsMethods::kNote.name, Text(text)); }

  // The text of the run's reply, or its error.
  std::string Ending() const {
    if (!journal_.outcome().has_end()) return "it has not ended";
    const auto& end = journal_.outcome().end();
    if (end.has_error())
      return absl::Status(static_cast<absl::StatusCode>(end.error().code()), end.error().message())
          .ToString();
    Job reply;
    return reply.ParseFromString(end.reply()) ? reply.text() : "an invalid reply";
  }
  std::string Failure() const { return std::string(journal_.failure().message()); }

  Flows flows_;
  waybill::test_support::TestJournal journal_{flows_};
};

inline Task<Job> CallDo(Workflow& flow, const char* to, const std::string& key = "") {
  return flow.Call(to, WorkMethods::kDo, JobOf(key));
}

}  // namespace flows
