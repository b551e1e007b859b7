#include "broker/core/telemetry/method_stats.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "tests/support/eventually.h"
#include "waybill/testing/test_broker.h"

namespace waybill::core {
namespace {

using Outcomes = std::map<std::string, uint64_t>;

TEST(MethodTableTest, NamesAreBoundedForATableAndForTheNode) {
  size_t of_node = 0;
  std::deque<MethodTable> tables;
  for (int table = 0; table < 11; ++table) {
    tables.emplace_back(of_node);
    for (int i = 0; i < 150; ++i)
      tables.back().For(absl::StrCat("a.B/M", i), true).Count(absl::StatusCode::kOk);
  }
  admin::ApplicationStatus first;
  tables.front().Describe(false, first);
  ASSERT_EQ(first.method_stats_size(), 101);
  EXPECT_EQ(first.method_stats(100).method(), "other");
  EXPECT_EQ(first.method_stats(100).outcomes(0).count(), 50);
  EXPECT_EQ(tables.back().For("a.B/M0", true).method, "other");
  tables.pop_front();
  EXPECT_EQ(tables.back().For("a.B/M0", false).method, "other");
  EXPECT_EQ(tables.back().For("a.B/M0", true).method, "a.B/M0");
}

TEST(TimeHistogramTest, ABoundBelongsToItsBucket) {
  TimeHistogram histogram;
  for (const uint64_t micros : {250UL, 251UL, 3'600'000'001UL}) histogram.Add(micros);
  admin::MethodStats::Times times;
  histogram.Describe(times);
  EXPECT_EQ(times.buckets(0).count(), 1);
  EXPECT_EQ(times.buckets(1).count(), 1);
  EXPECT_EQ(times.buckets().rbegin()->count(), 1);
  EXPECT_EQ(times.count(), 3);
  EXPECT_EQ(times.total_us(), 3'600'000'502);
}

class MethodStatsTest : public ::testing::Test {
 protected:
  admin::MethodStats StatsOf(const std::string& method, bool direct) {
    admin::Request request;
    request.mutable_status()->set_method_stats(true);
    const admin::Response response = broker_.admin().Ask(request).value();
    for (const admin::ApplicationStatus& application : response.status().applications()) {
      for (const admin::MethodStats& stats : application.method_stats()) {
        if (stats.method() == method && stats.direct() == direct) return stats;
      }
    }
    return {};
  }

  Outcomes OutcomesOf(const std::string& method, bool direct) {
    const admin::MethodStats stats = StatsOf(method, direct);
    Outcomes outcomes;
    for (const admin::MethodStats::Outcome& outcome : stats.outcomes())
      outcomes[outcome.code()] = outcome.count();
    return outcomes;
  }

  void Serve(const Client::MessageHandler& handler) { ASSERT_TRUE(jobs_.OnMessage(handler).ok()); }

  testing::TestBroker broker_;
  const Client shop_ = broker_.Connect("Shop");
  const Client jobs_ = broker_.Connect("Jobs");
};

TEST_F(MethodStatsTest, EachAttemptHasAnOutcomeAndOnlyTheFirstHasAWait) {
  ASSERT_TRUE(shop_.Send("Jobs", "", {.delay = absl::Hours(1)}).ok());
  broker_.Advance(absl::Hours(1) + absl::Seconds(30));
  Serve([](Context& context, const std::string&) -> absl::StatusOr<std::string> {
    if (context.attempt() < 3) return absl::UnavailableError("later");
    return "";
  });
  broker_.Advance(absl::Minutes(1));
  EXPECT_EQ(OutcomesOf("", false), (Outcomes{{"OK", 1}, {"UNAVAILABLE", 2}}));
  const admin::MethodStats stats = StatsOf("", false);
  EXPECT_EQ(stats.handled().count(), 3);
  EXPECT_EQ(stats.waited().count(), 1);
  EXPECT_EQ(stats.waited().total_us(), 30'000'000);
  // The broker's clock stood still, so this is the instance's own measurement.
  EXPECT_GT(stats.handled().total_us(), 0);
}

TEST_F(MethodStatsTest, ARedrivenLetterWaitsFromItsRedrive) {
  Serve([](Context&, const std::string&) { return absl::InvalidArgumentError("never"); });
  ASSERT_TRUE(shop_.Send("Jobs", "").ok());
  broker_.Advance(absl::Hours(5));
  admin::Request retry;
  retry.mutable_retry_dead();
  ASSERT_EQ(broker_.admin().AskAll(retry).value().affected(), 1);
  broker_.Settle();
  EXPECT_EQ(OutcomesOf("", false), (Outcomes{{"OK", 0}, {"INVALID_ARGUMENT", 2}}));
  EXPECT_EQ(StatsOf("", false).waited().count(), 2);
  EXPECT_EQ(StatsOf("", false).waited().total_us(), 0);
}

TEST_F(MethodStatsTest, DirectCallsCountAlsoWhenNoHandlerAnswers) {
  const CallOptions direct{.delivery = Delivery::kDirect};
  EXPECT_FALSE(shop_.Request("Jobs", "", direct).ok());
  EXPECT_EQ(OutcomesOf("other", true), (Outcomes{{"OK", 0}, {"UNAVAILABLE", 1}}));
  EXPECT_EQ(StatsOf("other", true).handled().count(), 0);

  std::atomic<bool> hangs = false;
  Serve([&](Context& context, const std::string& payload) -> absl::StatusOr<std::string> {
    if (payload == "missing") return absl::NotFoundError("");
    hangs = payload == "hang";
    EXPECT_TRUE(!hangs || test_support::Eventually([&] { return context.cancelled(); }));
    return "";
  });
  EXPECT_TRUE(shop_.Request("Jobs", "", direct).ok());
  EXPECT_FALSE(shop_.Request("Jobs", "missing", direct).ok());
  const Client leaving = broker_.Connect("Leaving");
  const Call<std::string> open = leaving.Start("Jobs", {.payload = "hang", .wants_result = true}, direct);
  ASSERT_TRUE(test_support::Eventually([&] { return hangs.load(); }));
  leaving.Close(absl::ZeroDuration()).IgnoreError();
  EXPECT_TRUE(test_support::Eventually(
      [&] { return OutcomesOf("", true) == Outcomes{{"OK", 1}, {"NOT_FOUND", 1}, {"CANCELLED", 1}}; }));
  EXPECT_TRUE(jobs_.Close().ok());
}

}  // namespace
}  // namespace waybill::core
