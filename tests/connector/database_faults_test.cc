// The inbox on databases whose settings or tables could lose messages, or blame them wrongly.
#include <future>

#include "connector/tables/inbox.h"
#include "gmock/gmock.h"
#include "tests/connector/fixture.h"
#include "waybill/client.h"

namespace waybill::connector {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::unique_ptr<Sink> NewInbox(TestDatabase& database, const FlowContext& context = {}) {
  const InboxSettings settings{.application = "Ledger"};
  OrThrow(database.Connect().Create(InboxTables(settings)));
  return OrThrow(OpenInbox({OrThrow(sql::Database::Parse(database.url()))}, settings, context));
}

// Each message has its payload as its id.
Batch BatchOf(const Strings& payloads) {
  Batch batch;
  for (const std::string& payload : payloads) batch.push_back({.id = payload, .payload = payload});
  return batch;
}

std::vector<Disposition> PutAll(Sink& sink, Batch batch) {
  OrThrow(sink.Put(batch));
  std::vector<Disposition> dispositions;
  for (const Message& message : batch) dispositions.push_back(message.disposition);
  return dispositions;
}

class InboxFaultsTest : public testing::TestWithParam<std::string> {
 protected:
  // Makes the insert of the payload 'bad' fail with this SQLSTATE.
  void AddTrigger(const std::string& state) {
    if (GetParam() == "MySQL") {
      return database_.Run(
          "CREATE TRIGGER refuse BEFORE INSERT ON waybill_inbox FOR EACH ROW IF NEW.payload = 'bad' THEN "
          "SIGNAL "
          "SQLSTATE '" +
          state + "' SET MYSQL_ERRNO = 30001; END IF");
    }
    database_.Run("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE SQLSTATE ''" +
                  state + "''; END'");
    database_.Run(
        "CREATE TRIGGER refuse BEFORE INSERT ON waybill_inbox FOR EACH ROW WHEN (NEW.payload = 'bad') "
        "EXECUTE FUNCTION refuse()");
  }

  test_support::DatabaseServer& server_ = GetParam() == "MySQL" ? MySql() : Postgres();
  TestDatabase database_{server_};
};

INSTANTIATE_TEST_SUITE_P(Each, InboxFaultsTest, testing::Values("PostgreSQL", "MySQL"), KindOf);

TEST_P(InboxFaultsTest, DeliveredRowsSurviveACrashOfAServerThatDoesNotFlushCommits) {
  server_.Run(GetParam() == "MySQL"
                  ? "SET GLOBAL innodb_flush_log_at_trx_commit = 0"
                  : "ALTER DATABASE " + database_.url().substr(database_.url().rfind('/') + 1) +
                        " SET synchronous_commit = off");
  Strings warnings;
  const auto inbox =
      NewInbox(database_, {.warn_once = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_THAT(PutAll(*inbox, BatchOf({"a", "b", "c"})), testing::Each(Disposition::kDelivered));
  server_.Kill();
  server_.Start();
  database_.Reconnect();
  EXPECT_EQ(database_.Count("waybill_inbox"), 3);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("_commit is")));
}

TEST_P(InboxFaultsTest, ATriggersRefusalCountsAgainstItsRow) {
  const auto inbox = NewInbox(database_);
  AddTrigger(GetParam() == "MySQL" ? "45000" : "P0001");
  EXPECT_THAT(PutAll(*inbox, BatchOf({"bad", "good"})),
              ElementsAre(Disposition::kRefused, Disposition::kDelivered));
}

TEST_P(InboxFaultsTest, AMessageWithAnErrorOfUnknownCauseWaitsAndOthersPass) {
  const BrokerProcess broker;
  ConnectorProcess connector(database_.Toml() + BrokerToml(broker) + "[[inbox]]\napplication = \"Ledger\"\n");
  AddTrigger("38000");
  const Client shop = OrThrow(Client::Connect("Shop", {.broker = broker.address()}));
  OrThrow(shop.Send("Ledger", "bad"));
  connector.Start();
  connector.AwaitLine("SQLSTATE 38000");
  OrThrow(shop.Send("Ledger", "good"));
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox", 1));
  database_.Run(GetParam() == "MySQL" ? "DROP TRIGGER refuse" : "DROP TRIGGER refuse ON waybill_inbox");
  EXPECT_TRUE(database_.AwaitCount("waybill_inbox", 2));
}

TEST_P(InboxFaultsTest, AColumnWithoutADefaultIsNoMessagesFault) {
  const auto inbox = NewInbox(database_);
  database_.Run("ALTER TABLE waybill_inbox ADD tenant INTEGER NOT NULL");
  Batch batch = BatchOf({"a", "b"});
  EXPECT_THAT(inbox->Put(batch).ToString(), HasSubstr("tenant"));
  EXPECT_TRUE(batch[0].pending() && batch[1].pending());
}

TEST_P(InboxFaultsTest, ATableThatACrashEmptiesGetsAWarning) {
  NewInbox(database_);
  database_.Run(GetParam() == "MySQL" ? "ALTER TABLE waybill_inbox ENGINE = MyISAM"
                                      : "ALTER TABLE waybill_inbox SET UNLOGGED");
  Strings warnings;
  NewInbox(database_, {.warn_once = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("can lose its rows")));
}

TEST(PostgresInboxTest, AWarningOfADeferredTriggerFailsNoCommit) {
  TestDatabase database("PostgreSQL");
  const auto inbox = NewInbox(database);
  database.Run(
      "CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE WARNING ''x''; RETURN NULL; "
      "END'");
  database.Run(
      "CREATE CONSTRAINT TRIGGER warn AFTER INSERT ON waybill_inbox INITIALLY DEFERRED FOR EACH ROW "
      "EXECUTE FUNCTION warn()");
  EXPECT_THAT(PutAll(*inbox, BatchOf({"a"})), ElementsAre(Disposition::kDelivered));
}

TEST(PostgresInboxTest, ARepeatedMessageAlsoWaitsForTheReplica) {
  test_support::PostgresServer primary;
  TestDatabase database(primary);
  const auto inbox = NewInbox(database);
  const auto replica = primary.StartSynchronousReplica();
  PutAll(*inbox, BatchOf({"a"}));
  replica->Kill();
  Batch repeat = BatchOf({"a"});
  std::future<absl::Status> put = std::async(std::launch::async, [&] { return inbox->Put(repeat); });
  EXPECT_TRUE(Eventually([&] {
    return primary.Run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") ==
           "t";
  }));
  EXPECT_THAT(put.get().ToString(), HasSubstr("may not be replicated"));
  EXPECT_TRUE(repeat[0].pending());
}

TEST(MySqlInboxTest, ABinaryLogOfStatementsTakesItsRows) {
  test_support::MySqlServer server({"--log-bin=binlog", "--server-id=1", "--binlog-format=STATEMENT"});
  TestDatabase database(server);
  EXPECT_THAT(PutAll(*NewInbox(database), BatchOf({"a", "b"})), testing::Each(Disposition::kDelivered));
  EXPECT_EQ(database.Count("waybill_inbox"), 2);
}

TEST(MySqlInboxTest, ARowOverThePacketSizeIsRefusedAlone) {
  TestDatabase database("MySQL");
  MySql().Run("SET GLOBAL max_allowed_packet = 1048576");
  const auto inbox = NewInbox(database);
  MySql().Run("SET GLOBAL max_allowed_packet = DEFAULT");
  EXPECT_THAT(PutAll(*inbox, {{.id = "a", .payload = std::string(2 << 20, 'x')}, {.id = "b"}}),
              ElementsAre(Disposition::kRefused, Disposition::kDelivered));
}

}  // namespace
}  // namespace waybill::connector
