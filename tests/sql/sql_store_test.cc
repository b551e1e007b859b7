#include "broker/storage/store/sql/sql_store.h"

#include "tests/sql/databases.h"
#include "tests/store/conformance_test.h"
#include "tests/support/eventually.h"

namespace waybill::store {
namespace {

using Code = absl::StatusCode;
using sql_test::Connect;
using sql_test::kMySql;
using sql_test::kPostgres;
using sql_test::kSqlite;
using sql_test::ServerOf;
using test_support::DatabaseServer;
using test_support::Eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& text, const SqlOptions& options = {}) {
  return OpenSql(sql::Database::Parse(text).value(), options);
}

StoreKind ByUrl(const std::string& kind) {
  return {kind, [kind](const std::string& folder) {
            if (kind == kMySql) ServerOf(kind).Run("SET GLOBAL max_allowed_packet = 1048576");
            return Open(sql_test::NewDatabase(kind, folder)).value();
          }};
}

INSTANTIATE_TEST_SUITE_P(SqlStores, ConformanceTest,
                         testing::Values(ByUrl(kPostgres), ByUrl(kMySql), ByUrl(kSqlite)),
                         testing::PrintToStringParamName());

class SqlStoreTest : public StoreFixture, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    StoreFixture::SetUp();
    url_ = sql_test::NewDatabase(GetParam(), folder_);
    store_ = Open(url_).value();
  }

  void Reopen(const std::string& text) {
    store_.reset();
    store_ = Open(text).value();
  }

  std::string url_;
};

INSTANTIATE_TEST_SUITE_P(Databases, SqlStoreTest, testing::Values(kPostgres, kMySql, kSqlite),
                         sql_test::kNamedByKind);

TEST_P(SqlStoreTest, OdbcStringReachesTheSameStore) {
  const std::string large(1 << 20, '\x80');
  Commit({{"a", "1"}});
  std::string text = "Driver=SQLite3;Database=" + (folder_ / "waybill.db").string();
  if (GetParam() != kSqlite) {
    text = std::string("Driver={") + (GetParam() == kPostgres ? "PostgreSQL ANSI" : "MariaDB Unicode") +
           "};Server=127.0.0.1;Port=" + ServerOf(GetParam()).port() +
           ";Database=" + url_.substr(url_.rfind('/') + 1) + ";UID=" + DatabaseServer::kUser +
           ";PWD=" + DatabaseServer::kPassword;
  }
  Reopen(text);
  Commit({{"b", large}});
  EXPECT_TRUE(Read() == (Contents{{"a", "1"}, {"b", large}}));
}

TEST_P(SqlStoreTest, SecondBrokerDoesNotDisturbTheFirst) {
  const absl::Status second = Open(url_, {.lease = absl::Hours(1)}).status();
  EXPECT_EQ(second.code(), GetParam() == kSqlite ? Code::kFailedPrecondition : Code::kUnavailable);
  EXPECT_THAT(second.ToString(), HasSubstr("another broker"));
  Commit({{"a", "1"}});
}

// As behind a proxy that does not keep locks with their sessions.
TEST_P(SqlStoreTest, EpochAloneStopsABrokerThatStillHasItsSession) {
  EXPECT_EQ(store_->RenewLease(), absl::OkStatus());
  ASSERT_EQ(Connect(url_)->Execute("UPDATE waybill_epoch SET epoch = epoch + 1"), absl::OkStatus());
  EXPECT_THAT(store_->Commit({{"late", "1"}}).ToString(), HasSubstr("another broker has taken over"));
  EXPECT_EQ(store_->RenewLease().code(), Code::kUnavailable);
  Reopen(url_);
  EXPECT_THAT(Read(), IsEmpty());
}

TEST_P(SqlStoreTest, FailedCommitLeavesNothing) {
  Commit({{"a", "old"}});
  Batch batch{{"a", "new"}, {std::string(2049, 'z'), ""}};
  for (int i = 0; i < 100; ++i) batch["b" + std::to_string(i)] = "";
  EXPECT_EQ(store_->Commit(batch).code(), Code::kInvalidArgument);
  Reopen(url_);
  EXPECT_EQ(Read(), (Contents{{"a", "old"}}));
}

TEST_P(SqlStoreTest, SnapshotMissesLaterCommitsAndOutlivesTheStore) {
  const std::string large(1 << 20, 'x');
  Commit({{"a", large}});
  const std::unique_ptr<Reader> snapshot = store_->Snapshot().value();
  Commit({{"a", std::nullopt}, {"b", "2"}});
  store_.reset();
  EXPECT_TRUE(snapshot->Get("a").value() == large);
  EXPECT_EQ(snapshot->Get("b").value(), std::nullopt);
}

std::vector<std::string> DamagedKeys(const Reader& reader) {
  std::vector<std::string> keys;
  for (const DamagedRange& range : reader.Damage()) {
    EXPECT_EQ(range.end, range.begin + '\0');
    keys.push_back(range.begin);
  }
  return keys;
}

TEST_P(SqlStoreTest, DamagedValuesAreSkippedAndListedAndSpoilNoOthers) {
  const std::string large(1 << 20, 'x');
  Commit({{"a", "good"},
          {"first", large},
          {"flipped", "1234"},
          {"last", large},
          {"middle", large},
          {"z", large}});
  const std::unique_ptr<sql::Connection> other = Connect(url_);
  for (const auto& [key, part] : {std::pair<const char*, int64_t>("first", 0), {"middle", 1}, {"last", 3}}) {
    ASSERT_EQ(other
                  ->Execute("DELETE FROM waybill_records WHERE record_key = ? AND part = ?",
                            {sql::Bytes{key}, part})
                  .value(),
              1);
  }
  ASSERT_EQ(other
                ->Execute("UPDATE waybill_records SET short_value = ? WHERE record_key = ?",
                          {sql::Bytes{"1235"}, sql::Bytes{"flipped"}})
                .value(),
            1);
  EXPECT_EQ(store_->Get("middle").status().code(), Code::kDataLoss);
  EXPECT_THAT(DamagedKeys(*store_), ElementsAre("middle"));
  EXPECT_TRUE(Read() == (Contents{{"a", "good"}, {"z", large}}));
  const auto all = ElementsAre("first", "flipped", "last", "middle");
  EXPECT_THAT(DamagedKeys(*store_), all);

  Commit({{"first", "new"}, {"last", std::nullopt}});
  Reopen(url_);
  EXPECT_THAT(DamagedKeys(*store_), all);
  EXPECT_THAT(DamagedKeys(*store_->Snapshot().value()), all);
  EXPECT_EQ(store_->Get("flipped").status().code(), Code::kDataLoss);
  EXPECT_EQ(store_->Get("last").value(), std::nullopt);
  EXPECT_TRUE(Read() == (Contents{{"a", "good"}, {"first", "new"}, {"z", large}}));
}

TEST_P(SqlStoreTest, RowsWithoutAChecksumAreRead) {
  ASSERT_EQ(Connect(url_)
                ->Execute("INSERT INTO waybill_records VALUES (?, 0, 5, ?, ?)",
                          {sql::Bytes{"old"}, sql::Bytes{"value"}, sql::Bytes{}})
                .status(),
            absl::OkStatus());
  EXPECT_EQ(store_->Get("old").value(), "value");
  EXPECT_EQ(Read(), (Contents{{"old", "value"}}));
}

std::vector<std::string> WarningsOf(const std::string& url) {
  std::vector<std::string> warnings;
  EXPECT_EQ(Open(url, {.warn = [&](const std::string& text) { warnings.push_back(text); }}).status(),
            absl::OkStatus());
  return warnings;
}

TEST(SchemaTest, TablesLaterInTheSearchPathAreNotTakenFromTheirBroker) {
  const std::string url = sql_test::NewDatabase(kPostgres, "");
  std::unique_ptr<Store> first = Open(url).value();
  ASSERT_EQ(Connect(url)->Execute("CREATE SCHEMA second"), absl::OkStatus());
  const std::string both = url + "?options=-csearch_path%3Dsecond,public";
  EXPECT_THAT(Open(both, {.lease = absl::Hours(1)}).status().ToString(), HasSubstr("name only that schema"));
  const std::unique_ptr<Store> second = Open(url + "?options=-csearch_path%3Dsecond").value();
  EXPECT_EQ(first->Commit({{"a", "1"}}), absl::OkStatus());
  EXPECT_EQ(second->Get("a").value(), std::nullopt);

  first.reset();
  ASSERT_EQ(Connect(url)->Execute("CREATE SCHEMA third"), absl::OkStatus());
  EXPECT_THAT(WarningsOf(url + "?options=-csearch_path%3Dthird,public"),
              ElementsAre(HasSubstr("tables in public")));
}

// The same server twice stands for a primary and its replica.
std::string WithTwoServers(std::string url, const DatabaseServer& server) {
  return url.insert(url.find('@') + 1, server.address() + ",");
}

TEST(DurabilityTest, WarnsOfPostgresSettingsThatLoseCommits) {
  DatabaseServer& server = ServerOf(kPostgres);
  const std::string url = server.Url(server.NewDatabase());
  EXPECT_THAT(WarningsOf(url), IsEmpty());
  server.Run(
      "ALTER SYSTEM SET fsync = off; ALTER SYSTEM SET synchronous_commit = off; SELECT pg_reload_conf();");
  EXPECT_TRUE(Eventually([&] { return server.Run("SHOW fsync") == "off"; }));
  EXPECT_THAT(WarningsOf(WithTwoServers(url, server)),
              ElementsAre(HasSubstr("fsync is off"), HasSubstr("synchronous_standby_names is empty"),
                          HasSubstr("synchronous_commit is off")));
  server.Run("ALTER SYSTEM RESET ALL; SELECT pg_reload_conf();");
}

TEST(DurabilityTest, WarnsOfMySqlSettingsThatLoseCommits) {
  DatabaseServer& server = ServerOf(kMySql);
  const std::string url = server.Url(server.NewDatabase());
  EXPECT_THAT(WarningsOf(url), IsEmpty());
  server.Run("SET GLOBAL innodb_flush_log_at_trx_commit = 2");
  EXPECT_THAT(WarningsOf(WithTwoServers(url, server)),
              ElementsAre(HasSubstr("innodb_flush_log_at_trx_commit is 2"), HasSubstr("enabled is off")));
  // MySQL and MariaDB differ in its name, and in the default of the wait point.
  const std::string row =
      server.Run("SHOW VARIABLES WHERE variable_name RLIKE 'semi_sync_(source|master)_enabled'");
  const std::string semi_sync = "GLOBAL " + row.substr(0, row.find("enabled"));
  server.Run("SET GLOBAL innodb_flush_log_at_trx_commit = 1, " + semi_sync + "enabled = ON, " + semi_sync +
             "wait_point = AFTER_COMMIT");
  EXPECT_THAT(WarningsOf(WithTwoServers(url, server)),
              ElementsAre(HasSubstr("wait_point"), HasSubstr("timeout")));
  server.Run("SET " + semi_sync + "enabled = OFF");
}

}  // namespace
}  // namespace waybill::store
