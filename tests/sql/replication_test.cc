// A store on a PostgreSQL primary and its synchronous replica.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_replace.h"
#include "broker/storage/store/sql/sql_store.h"
#include "sql/connection.h"
#include "tests/servers/database_server.h"
#include "tests/support/eventually.h"

namespace waybill::store {
namespace {

using test_support::Eventually;
using test_support::PostgresServer;
using testing::HasSubstr;

TEST(ReplicationTest, StoreLeavesAReplacedPrimaryThatStillRuns) {
  PostgresServer primary;
  const std::string lone_url = primary.Url(primary.NewDatabase());
  EXPECT_FALSE(OpenSql(sql::Database::Parse(lone_url).value()).value()->LastReplication().value().replicated);

  const std::unique_ptr<PostgresServer> replica = primary.StartSynchronousReplica();
  const std::string both = primary.address() + "," + replica->address();
  const sql::Database database =
      sql::Database::Parse(absl::StrReplaceAll(lone_url, {{primary.address(), both}})).value();
  std::unique_ptr<Store> store;
  const auto opens = [&] {
    absl::StatusOr<std::unique_ptr<Store>> opened = OpenSql(database, {.answer_timeout = absl::Seconds(2)});
    if (opened.ok()) store = std::move(*opened);
    return opened.ok();
  };
  ASSERT_TRUE(Eventually([&] { return opens() && store->Commit({{"confirmed", "1"}}).ok(); }));
  const Replication before = store->LastReplication().value();
  EXPECT_TRUE(before.replicated);
  EXPECT_EQ(before.primary, primary.address());
  ASSERT_EQ(before.replicas.size(), 1U);
  EXPECT_EQ(before.replicas[0].synchronous, true);

  // The old primary still answers, so only a commit can tell, and an idle store must make one.
  replica->Promote();
  absl::Status renewed;
  ASSERT_TRUE(Eventually([&] { return !(renewed = store->RenewLease()).ok(); }));
  EXPECT_TRUE(absl::IsUnavailable(renewed));
  EXPECT_THAT(std::string(renewed.message()), HasSubstr("has not answered for 2s"));

  ASSERT_TRUE(Eventually(opens));
  EXPECT_EQ(store->LastReplication().value().primary, replica->address());
  EXPECT_EQ(store->Get("confirmed").value(), "1");
}

TEST(ReplicationTest, FreeRoomIsTheLeastThatAMachineReports) {
  PostgresServer server;
  const sql::Database database = sql::Database::Parse(server.Url(server.NewDatabase())).value();
  const std::unique_ptr<sql::Connection> reporter = sql::Connection::Open(database).value();
  const auto run = [&](const char* statement) { EXPECT_EQ(reporter->Execute(statement), absl::OkStatus()); };
  run("CREATE TABLE waybill_machines (name text, disk_free_bytes bigint, certificate_expires_at_ms bigint)");
  const std::unique_ptr<Store> store = OpenSql(database).value();
  EXPECT_EQ(store->FreeBytes(), std::nullopt);

  run("INSERT INTO waybill_machines VALUES ('a', 900, 1), ('b', 700, 2), ('c', NULL, 3)");
  ASSERT_TRUE(store->RenewLease().ok());
  EXPECT_EQ(store->FreeBytes(), 700U);
  EXPECT_EQ(store->LastReplication().value().machines.at(2).certificate_expires_at_ms, 3);

  run("UPDATE waybill_machines SET disk_free_bytes = NULL WHERE name = 'b'");
  ASSERT_TRUE(store->RenewLease().ok());
  EXPECT_EQ(store->FreeBytes(), 900U);
}

}  // namespace
}  // namespace waybill::store
