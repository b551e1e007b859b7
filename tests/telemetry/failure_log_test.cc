#include "broker/core/telemetry/failure_log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

class FailureLogTest : public ::testing::Test {
 protected:
  void DeadLetter(const std::string& queue, const absl::Status& error) {
    wire::Message message;
    message.mutable_id()->set_node("hub");
    message.mutable_id()->set_number(++last_number_);
    message.set_method("shop.Billing/Charge");
    records::QueuedMessage letter{records::EncodedMessage(std::move(message))};
    letter.state.set_reason(admin::MessageReport::EXHAUSTED);
    *letter.state.mutable_last_error() = wire::Encode(error, wire::RAN);
    log_.OnDeadLetter(queue, letter);
  }

  std::vector<std::string> LinesAfter(Millis time) {
    now_.steady += time;
    scheduler_.Run(now_);
    std::vector<std::string> lines;
    for (Notice& notice : std::exchange(effects_.notices, {})) lines.push_back(std::move(notice.text));
    return lines;
  }

  Scheduler scheduler_;
  Now now_;
  Effects effects_;
  FailureLog log_{scheduler_, now_, effects_};
  uint64_t last_number_ = 0;
};

TEST_F(FailureLogTest, ThreeThousandDeadLettersOfThreeCausesTakeSixLines) {
  for (int i = 0; i < 1000; ++i) {
    DeadLetter("Billing", absl::InternalError(absl::StrCat("row ", i)));
    DeadLetter("Billing", absl::UnavailableError("the bank is down"));
    DeadLetter("Mail", absl::UnavailableError("no network"));
  }
  EXPECT_THAT(LinesAfter(0), ElementsAre(R"(dead letter in "Billing" for shop.Billing/Charge (exhausted): )"
                                         R"(hub.0000000000000000.1: INTERNAL: "row 0")",
                                         EndsWith(R"("the bank is down")"), EndsWith(R"("no network")")));
  EXPECT_THAT(LinesAfter(FailureLog::kInterval - 1), IsEmpty());
  EXPECT_THAT(LinesAfter(1),
              ElementsAre(R"(999 more dead letters in "Billing" for shop.Billing/Charge (exhausted) within )"
                          R"(10 s, such as hub.0000000000000000.4: INTERNAL: "row 1")",
                          StartsWith(R"(999 more dead letters in "Billing")"),
                          StartsWith(R"(999 more dead letters in "Mail")")));
}

TEST_F(FailureLogTest, AQuietLogSetsNoTimerAndReportsTheNextEventAtOnce) {
  DeadLetter("Billing", absl::InternalError(""));
  EXPECT_THAT(LinesAfter(0), SizeIs(1));
  EXPECT_THAT(LinesAfter(FailureLog::kInterval), IsEmpty());
  EXPECT_EQ(scheduler_.TimeToNext(now_), Scheduler().TimeToNext(now_));
  DeadLetter("Billing", absl::InternalError(""));
  EXPECT_THAT(LinesAfter(0), SizeIs(1));
}

TEST_F(FailureLogTest, ManyGroupsShareOneLineAndDoNotHideALostInstance) {
  for (int i = 0; i < 500; ++i) DeadLetter(absl::StrCat("Queue", i), absl::InternalError(""));
  EXPECT_THAT(LinesAfter(0), SizeIs(FailureLog::kMaxGroups));
  log_.OnInstanceLost("Mail", "https://user:secret@hooks.example/secret", 2, absl::UnavailableError("a\nb"));
  EXPECT_THAT(LinesAfter(0),
              ElementsAre(::testing::AllOf(
                  StartsWith(R"(lost instance in "Mail": "https://hooks.example", which held 2 messages)"),
                  ::testing::Not(::testing::HasSubstr("\n")))));
  EXPECT_THAT(
      LinesAfter(FailureLog::kInterval),
      ElementsAre(StartsWith(R"(490 more dead letters of other kinds within 10 s, such as in "Queue10")")));
}

}  // namespace
}  // namespace waybill::core
