// A PostgreSQL server whose messages are in German.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "tests/sql/databases.h"
#include "tests/support/eventually.h"

namespace waybill::sql_test {
namespace {

class GermanPostgresTest : public testing::Test {
 protected:
  static test_support::PostgresServer& Server() {
    static test_support::PostgresServer server("de_DE");
    return server;
  }

  static std::string OpenError(const std::string& text, const std::string& password = "") {
    return sql::Connection::Open(sql::Database::Parse(text, {.password = password}).value())
        .status()
        .ToString();
  }

  static void SetStandbyNames(const std::string& names) {
    Server().Run("ALTER SYSTEM SET synchronous_standby_names = '" + names + "'; SELECT pg_reload_conf();");
    ASSERT_TRUE(
        test_support::Eventually([&] { return Server().Run("SHOW synchronous_standby_names") == names; }));
  }

  const std::string url_ = Server().Url("postgres");
};

TEST_F(GermanPostgresTest, RefusedLoginsAreNoOutage) {
  using testing::HasSubstr;
  using testing::StartsWith;
  EXPECT_THAT(OpenError(url_, "wrong"), AllOf(StartsWith("UNAUTHENTICATED"), HasSubstr("Passwort")));
  EXPECT_THAT(OpenError("postgresql://waybill@" + Server().address() + "/postgres"),
              StartsWith("UNAUTHENTICATED"));
  EXPECT_THAT(OpenError("Driver={PostgreSQL Unicode};Server=127.0.0.1;Database=postgres;UID=waybill;Port=" +
                            Server().port(),
                        "wrong"),
              StartsWith("UNAUTHENTICATED"));
  EXPECT_THAT(OpenError(Server().Url("absent")),
              AllOf(StartsWith("FAILED_PRECONDITION"), HasSubstr("Datenbank")));
  EXPECT_THAT(OpenError(url_ + "?colour=red"), StartsWith("FAILED_PRECONDITION"));
}

TEST_F(GermanPostgresTest, CommitWhoseWaitForTheReplicaIsCancelledFails) {
  Server().Run("CREATE TABLE t (id INTEGER)");
  SetStandbyNames("absent");
  // The server takes a moment to act on the setting, and until then commits succeed.
  std::future<absl::Status> failure = std::async(std::launch::async, [this] {
    const std::unique_ptr<sql::Connection> session = Connect(url_);
    absl::Status status;
    for (int commits = 0; commits < 100 && status.ok(); ++commits)
      status = session->Transact([&] { return session->Execute("INSERT INTO t VALUES (1)"); });
    return status;
  });
  EXPECT_TRUE(test_support::Eventually([] {
    return Server().Run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") ==
           "t";
  }));
  SetStandbyNames("");
  EXPECT_THAT(failure.get().ToString(),
              testing::AllOf(testing::StartsWith("UNAVAILABLE"), testing::HasSubstr("WARNUNG")));
}

}  // namespace
}  // namespace waybill::sql_test
