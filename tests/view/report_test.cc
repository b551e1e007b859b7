#include "view/report.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace waybill::view {
namespace {

admin::MessageReport ReportIn(admin::MessageReport::State state) {
  admin::MessageReport report;
  report.set_state(state);
  report.set_application("Mail");
  report.set_node("hub");
  return report;
}

TEST(ReportTest, TheBrokersReasonForWaitingFollowsTheState) {
  admin::MessageReport report = ReportIn(admin::MessageReport::QUEUED);
  EXPECT_EQ(ReportJson(report).Find("waiting_for"), nullptr);
  EXPECT_THAT(Whereabouts(report), testing::EndsWith("for an instance to finish earlier messages."));
  report.set_waiting_for("room on disk");
  EXPECT_THAT(ReportJson(report).ToString(),
              testing::HasSubstr(R"("state":"queued","waiting_for":"room on disk")"));
  EXPECT_THAT(Whereabouts(report), testing::EndsWith("in the queue of Mail@hub. Waiting for: room on disk."));
}

TEST(ReportTest, AnUnseenFailureIsNamedAndExplained) {
  admin::MessageReport report = ReportIn(admin::MessageReport::DEAD);
  report.set_reason(admin::MessageReport::UNSEEN);
  EXPECT_THAT(ReportJson(report).ToString(), testing::HasSubstr(R"("reason":"unseen")"));
  EXPECT_THAT(Whereabouts(report),
              testing::HasSubstr("(unseen): its handler gave a final error, and nobody"));
}

}  // namespace
}  // namespace waybill::view
