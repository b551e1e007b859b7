// Durable reply streams on each database.
#include <optional>
#include <string>

#include "tests/durable/fixture.h"
#include "tests/durable/job_service.h"
#include "tests/sql/databases.h"
#include "tests/sql/traffic.h"
#include "tests/support/broker_process.h"
#include "waybill/service_application.h"

namespace waybill::sql_test {
namespace {

using durable_test::kLongWait;
using durable_test::Value;

class SqlStreamTest : public testing::TestWithParam<std::string> {
 protected:
  static void ExpectSteps(const ReplyStream<jobs::Step>& steps, uint32_t first, uint32_t last) {
    for (uint32_t number = first; number <= last; ++number) {
      const std::optional<jobs::Step> step = steps.Read();
      ASSERT_EQ(step.value_or(jobs::Step()).number(), number);
    }
  }

  const test_support::ScratchFolder folder_;
  test_support::BrokerProcess broker_{ConfigFor(NewDatabase(GetParam(), folder_.path())) +
                                      "max_stream_size = '64KiB'\n"};
  durable_test::JobService service_;
  ServiceApplication application_{"Jobs", {.broker = broker_.address()}};
};

INSTANTIATE_TEST_SUITE_P(Databases, SqlStreamTest, testing::Values(kPostgres, kMySql, kSqlite), kNamedByKind);

// The stream is larger than its limit, so it is still running at the first kill, and old replies are erased.
TEST_P(SqlStreamTest, EachReplyIsReadOnceThroughKills) {
  constexpr uint32_t kSteps = 300;
  ASSERT_EQ(application_.Add(service_).Start(), absl::OkStatus());
  const Client shop = Value(Client::Connect("Shop", {.broker = broker_.address()}));
  jobs::Job job;
  job.set_steps(kSteps);
  job.set_padding(1000);
  job.set_resumes(true);
  const MessageId id = Value(jobs::JobsProxy(shop, "Jobs").post().Run(job));
  const auto after = [&](uint64_t number) { return shop.AttachStream<jobs::Step>(id, number, kLongWait); };
  ASSERT_NO_FATAL_FAILURE(ExpectSteps(after(0), 1, 20));

  broker_.Kill();
  broker_.Start();
  const ReplyStream<jobs::Step> rest = after(20);
  ASSERT_NO_FATAL_FAILURE(ExpectSteps(rest, 21, kSteps));
  EXPECT_EQ(rest.Finish(), absl::OkStatus());

  broker_.Kill();
  broker_.Start();
  const ReplyStream<jobs::Step> again = after(kSteps - 10);
  ASSERT_NO_FATAL_FAILURE(ExpectSteps(again, kSteps - 9, kSteps));
  EXPECT_EQ(again.Finish(), absl::OkStatus());
  EXPECT_THAT(std::string(after(0).Finish().message()), testing::HasSubstr("erased to make room"));
}

}  // namespace
}  // namespace waybill::sql_test
