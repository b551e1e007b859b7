// The outbox and the inbox, on each kind of database, and the command itself.

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "connector/config.h"
#include "connector/tables/inbox.h"
#include "connector/tables/outbox.h"
#include "gmock/gmock.h"
#include "tests/connector/fixture.h"
#include "waybill/client.h"

namespace waybill::connector {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kUnsent = "waybill_outbox WHERE sent_at IS NULL AND error IS NULL";
constexpr const char* kInsert = "INSERT INTO waybill_outbox (destination, payload) VALUES (?, ?)";
constexpr const char* kFlows = "[[outbox]]\npoll_interval = \"20ms\"\n[[inbox]]\napplication = \"Ledger\"\n";

class TablesTest : public testing::TestWithParam<std::string> {
 protected:
  void Call(const char* destination, const char* method, const char* json) {
    database_.Run("INSERT INTO waybill_outbox (destination, method, payload) VALUES (?, ?, ?)",
                  {destination, method, json});
  }

  Client Shop() const { return OrThrow(Client::Connect("Shop", {.broker = broker_.address()})); }

  TestDatabase database_{GetParam()};
  BrokerProcess broker_{
      "[[application]]\nname = \"Connector\"\n[[application]]\nname = \"Shop\"\n"
      "[[application]]\nname = \"Ledger\"\n[[application]]\nname = \"Mail\"\n"
      "[[application]]\nname = \"Tight\"\nmax_messages = 2\n"};
  ConnectorProcess connector_{database_.Toml() + BrokerToml(broker_) + MailSchemaToml() + kFlows};
};

// SQLite has one writer at a time, so its rows commit in the order of their ids.
class ServerTablesTest : public TablesTest {};

// For what does not depend on the database.
class SqliteTablesTest : public TablesTest {};

INSTANTIATE_TEST_SUITE_P(Each, TablesTest, testing::Values("PostgreSQL", "MySQL", "SQLite"), KindOf);
INSTANTIATE_TEST_SUITE_P(Each, ServerTablesTest, testing::Values("PostgreSQL", "MySQL"), KindOf);
INSTANTIATE_TEST_SUITE_P(On, SqliteTablesTest, testing::Values("SQLite"), KindOf);

TEST_P(TablesTest, RowsArriveUnchangedAndInOrder) {
  const Strings payloads{"plain",         "",
                         "Grüße 世界 🚚", "it's \"quoted\" \\ {now} ? ; --",
                         "one\r\ntwo\n ", std::string(3 << 20, 'x'),
                         "last"};
  for (const std::string& payload : payloads) database_.Run(kInsert, {"Ledger", payload});
  connector_.Start();
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox", std::ssize(payloads)));
  EXPECT_TRUE(database_.Select("SELECT payload FROM waybill_inbox ORDER BY id") == payloads);
  EXPECT_THAT(database_.Select("SELECT DISTINCT application, sender, is_base64 FROM waybill_inbox"),
              ElementsAre("Ledger|Connector@local|0"));
  EXPECT_EQ(connector_.Stop(), 0);
  EXPECT_EQ(database_.Count("waybill_outbox WHERE sent_at IS NOT NULL"), std::ssize(payloads));
}

TEST_P(TablesTest, BinaryPayloadsAreBase64) {
  database_.Run("INSERT INTO waybill_outbox (destination, payload, is_base64) VALUES ('Mail', ?, {yes})",
                {"AP8A\r\nQQ=="});
  const std::string id = OrThrow(Shop().Send("Ledger", std::string("\0\xff\0A", 4),
                                             {.key = "k\xff", .headers = {{"tag", "a\"b"}}}))
                             .ToString();
  connector_.Start();
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre(std::string("\0\xff\0A", 4)));
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox", 1));
  EXPECT_THAT(
      database_.Select("SELECT message_id, message_key, headers, payload, is_base64 FROM waybill_inbox"),
      ElementsAre(id + R"(|k\xff|{"tag":"a\"b"}|AP8AQQ==|1)"));
}

TEST_P(TablesTest, BadRowsAreFlaggedAndBlockNothing) {
  database_.Run(kInsert, {"Mial", "unknown application"});
  database_.Run(kInsert, {"no good", "malformed address"});
  Call("Mail", "sample.Mail/SendSms", R"({"phon": "1"})");
  Call("Mail", "sample.Mail/SendSms", "{");
  Call("Mail", "sample.Mail/SendSns", "{}");
  Call("Mail", "other.Service/Do", "{}");
  database_.Run("INSERT INTO waybill_outbox (destination, payload, is_base64) VALUES ('Mail', '*', {yes})");
  database_.Run(kInsert, {"Mail ", "good"});
  connector_.Start();
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("good"));
  ASSERT_TRUE(database_.AwaitCount(kUnsent, 0));
  EXPECT_THAT(
      database_.Select("SELECT error FROM waybill_outbox WHERE sent_at IS NULL ORDER BY id"),
      ElementsAre(HasSubstr("did you mean \"Mail\""), HasSubstr("no good"), HasSubstr("no field \"phon\""),
                  HasSubstr("not JSON"), HasSubstr("did you mean \"SendSms\""), HasSubstr("schema.protos"),
                  HasSubstr("not Base64")));
  EXPECT_THAT(connector_.AwaitLine("set row 7 aside"), HasSubstr("not Base64"));

  database_.Run("UPDATE waybill_outbox SET destination = 'Mail', error = NULL WHERE id = 1");
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("unknown application"));
}

TEST_P(ServerTablesTest, EveryCommittedRowIsSentWhateverItsId) {
  connector_.Start();
  Session slow = database_.Connect();
  OrThrow(slow.Transact([&] {
    OrThrow(slow.Execute(kInsert, {"Mail", "lower id"}));
    database_.Run(kInsert, {"Mail", "higher id"});
    EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("higher id"));
    EXPECT_TRUE(database_.AwaitCount(kUnsent, 0));
    return absl::OkStatus();
  }));
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("lower id"));

  EXPECT_FALSE(slow.Transact([&] {
                     OrThrow(slow.Execute(kInsert, {"Mail", "rolled back"}));
                     return absl::CancelledError();
                   })
                   .ok());
  database_.Run(kInsert, {"Mail", "after the gap"});
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("after the gap"));
}

TEST_P(TablesTest, ATableThatIsMadeAnewRepeatsIdsAndLosesNothing) {
  connector_.Start();
  database_.Run(kInsert, {"Mail", "same"});
  ASSERT_TRUE(database_.AwaitCount(kUnsent, 0));
  database_.Run("DROP TABLE waybill_outbox");
  connector_.AwaitLine("--create-tables");
  EXPECT_EQ(connector_.Run("--create-tables").out, "created waybill_outbox\n");
  database_.Run(kInsert, {"Mail", "same"});
  EXPECT_THAT(database_.Select("SELECT id FROM waybill_outbox"), ElementsAre("1"));
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 2)), ElementsAre("same", "same"));
}

TEST_P(TablesTest, ANewRowIsNotMarkedForTheOldOneWithItsId) {
  database_.Run(kInsert, {"Mail", "same"});
  const auto outbox = OrThrow(OpenOutbox({OrThrow(sql::Database::Parse(database_.url()))}, {}));
  Batch batch = OrThrow(outbox->Take());
  batch.at(0).SetDisposition(Disposition::kDelivered);
  database_.Run("DROP TABLE waybill_outbox");
  ASSERT_EQ(connector_.Run("--create-tables").exit_code, 0);
  database_.Run(kInsert, {"Mail", "same"});
  EXPECT_THAT(outbox->Settle(batch).ToString(), HasSubstr("row 1 of waybill_outbox changed"));
  EXPECT_EQ(database_.Count(kUnsent), 1);
}

TEST_P(TablesTest, AFullQueueHoldsUpOnlyItsOwnRowsAndKeepsTheirOrder) {
  // More than a batch, so that the row behind them is out of sight.
  std::vector<sql::Parameters> rows(kBatchMessages + 10, {"Tight", "k", "later"});
  for (size_t i = 0; i < 4; ++i) rows[i][2] = std::string_view("0123").substr(i, 1);
  OrThrow(
      database_.Connect().Insert("waybill_outbox (destination, message_key, payload)", "(?, ?, ?)", rows));
  database_.Run(kInsert, {"Mail", "passes"});
  connector_.Start();
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("passes"));
  connector_.AwaitLine("Tight takes nothing now");
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Tight", 4)), ElementsAre("0", "1", "2", "3"));
  EXPECT_EQ(database_.Count("waybill_outbox WHERE error IS NOT NULL"), 0);
}

TEST_P(SqliteTablesTest, AFullQueueIsPassedOverHoweverLongItsBatchTook) {
  database_.Run(kInsert, {"Tight", "waits"});
  const auto outbox = OrThrow(OpenOutbox({OrThrow(sql::Database::Parse(database_.url()))}, {}));
  Batch batch = OrThrow(outbox->Take());
  batch.at(0).SetDisposition(Disposition::kDeferred);
  OrThrow(outbox->Settle(batch));
  database_.Run(kInsert, {"Mail", "passes"});
  // Longer than a destination is skipped.
  absl::SleepFor(absl::Milliseconds(300));
  EXPECT_THAT(PayloadsOf(OrThrow(outbox->Take())), ElementsAre("passes"));
}

TEST_P(TablesTest, AMessageThatComesAgainMakesNoRowEvenAfterItsRowWasDeleted) {
  const DatabaseAccess access{OrThrow(sql::Database::Parse(database_.url()))};
  // NOLINTNEXTLINE(performance-unnecessary-value-param): Put changes the batch.
  const auto put = [&](Batch batch) {
    OrThrow(OrThrow(OpenInbox(access, {.application = "Ledger"}))->Put(batch));
  };
  put({{.id = "a", .payload = "first"}});
  database_.Run("DELETE FROM waybill_inbox");
  put({{.id = "a", .payload = "first"}, {.id = "A", .payload = "second"}, {.id = "A", .payload = "second"}});
  EXPECT_THAT(database_.Select("SELECT payload FROM waybill_inbox"), ElementsAre("second"));
}

TEST_P(TablesTest, AMessageThatTheDatabaseRefusesBecomesADeadLetter) {
  const std::string column = GetParam() == "MySQL" ? "message_key(100)" : "message_key";
  database_.Run("CREATE UNIQUE INDEX one_for_each_key ON waybill_inbox (" + column + ")");
  const Client shop = Shop();
  OrThrow(shop.Send("Ledger", "first", {.key = "k"}));
  OrThrow(shop.Send("Ledger", "breaks the index", {.key = "k"}));
  OrThrow(shop.Send("Ledger", std::string((8 << 20) + 1, 'x')));
  OrThrow(shop.Send("Ledger", "last"));
  connector_.Start();
  EXPECT_TRUE(Eventually([&] {
    const std::string dead = broker_.Cli({"dead", "list", "Ledger", "--json"}).out;
    return dead.find("the database refuses it") != std::string::npos &&
           dead.find("database.max_message_size") != std::string::npos;
  }));
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox", 2));
  EXPECT_THAT(database_.Select("SELECT payload FROM waybill_inbox ORDER BY id"),
              ElementsAre("first", "last"));
}

TEST_P(SqliteTablesTest, ARowWhoseMarkWasLostIsAcceptedOnce) {
  database_.Run(kInsert, {"Mail", "once"});
  connector_.Start({"--verbose"});
  EXPECT_THAT(connector_.AwaitLine("delivered row 1, 4 bytes"), HasSubstr("outbox waybill_outbox"));
  database_.Run("UPDATE waybill_outbox SET sent_at = NULL");
  database_.Run(kInsert, {"Mail", "next"});
  ASSERT_TRUE(database_.AwaitCount(kUnsent, 0));
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 2)), ElementsAre("once", "next"));
}

TEST_P(SqliteTablesTest, TypedCallsAreJsonInBothTables) {
  Call("Ledger", "sample.Mail/SendSms", "\xEF\xBB\xBF{\"phone\": \"+15550100\",\r\n \"text\": \"hi\"}");
  connector_.Start();
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox", 1));
  // Field 9 is not in the schema, so JSON would lose it.
  OrThrow(Shop().Start("Ledger", {.method = "sample.Mail/SendSms", .payload = "\x48\x01"}).Accepted());
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox", 2));
  EXPECT_THAT(
      database_.Select("SELECT method, message_key, payload, is_base64 FROM waybill_inbox ORDER BY id"),
      ElementsAre(R"(sample.Mail/SendSms|+15550100|{"phone":"+15550100","text":"hi"}|0)",
                  "sample.Mail/SendSms|-|SAE=|1"));
}

TEST_P(SqliteTablesTest, AHostedServiceNeedsNoProtoFile) {
  const test_support::Process service({test_support::ProgramPath("mail_service")}, broker_.process_options());
  ASSERT_TRUE(
      Eventually([&] { return broker_.Cli({"call", "Mail", "waybill.Instance/Ping"}).exit_code == 0; }));
  ConnectorProcess plain(database_.Toml() + BrokerToml(broker_) + "[[outbox]]\n");
  Call("Mail", "sample.Mail/SendSms", R"({"phone": "+15550100", "text": "from a table"})");
  plain.Start();
  EXPECT_THAT(service.AwaitLine("from a table"), HasSubstr("+15550100"));
}

TEST_P(SqliteTablesTest, ABlobIsSentWholeOrFlagged) {
  database_.Run(
      "INSERT INTO waybill_outbox (destination, payload) VALUES ('Mail', x'410042'), ('Mail', x'4142')");
  connector_.Start();
  EXPECT_THAT(PayloadsOf(Receive(broker_, "Mail", 1)), ElementsAre("AB"));
  EXPECT_THAT(connector_.AwaitLine("set row 1 aside"), HasSubstr("Base64"));
}

TEST_P(TablesTest, OldIdsAreForgotten) {
  ConnectorProcess brief(database_.Toml() + BrokerToml(broker_) +
                         "[[inbox]]\napplication = \"Ledger\"\nkeep_ids = \"1s\"\n");
  database_.Run("INSERT INTO waybill_inbox_seen VALUES ('old', 1), ('not yet due', 99999999999)");
  brief.Start();
  ASSERT_TRUE(database_.AwaitCount("waybill_inbox_seen", 1));
  EXPECT_THAT(database_.Select("SELECT receipt FROM waybill_inbox_seen"), ElementsAre("not yet due"));
}

TEST(ConnectorAccountTest, ItShowsATokenOverTlsAndFlagsWhatItMayNotSend) {
  const test_support::ScratchFolder secrets;
  const test_support::Finished made = test_support::RunCli(
      {"certs", secrets.PathOf("s"), "--node", "local=127.0.0.1", "--application", "Connector"});
  const BrokerProcess broker(absl::StrReplaceAll(made.out, {{"call = []", "call = [\"Connector\"]"}}));
  TestDatabase database("SQLite");
  ConnectorProcess connector(database.Toml() + BrokerToml(broker) +
                             absl::Substitute(R"(authority = "$0/ca.pem"
token_file = "$0/accounts/Connector.token"
[[outbox]]
[[inbox]]
application = "Connector"
)",
                                              secrets.PathOf("s")));
  database.Run(kInsert, {"Payments", "forbidden"});
  database.Run(kInsert, {"Connector", "allowed"});
  connector.Start();
  ASSERT_TRUE(database.AwaitCount("waybill_inbox WHERE payload = 'allowed'", 1));
  EXPECT_TRUE(database.AwaitCount("waybill_outbox WHERE id = 1 AND error LIKE '%Payments%'", 1));
}

TEST(InboxPacketTest, ABatchMayBeLargerThanMySqlsPacket) {
  TestDatabase database("MySQL");
  const InboxSettings settings{.application = "Ledger"};
  OrThrow(database.Connect().Create(InboxTables(settings)));
  // A session keeps the limit that it began with.
  MySql().Run("SET GLOBAL max_allowed_packet = 1048576");
  const auto inbox = OpenInbox({OrThrow(sql::Database::Parse(database.url()))}, settings);
  MySql().Run("SET GLOBAL max_allowed_packet = DEFAULT");
  OrThrow(inbox.status());
  Batch batch;
  for (const char* id : {"a", "b", "c", "d"})
    batch.push_back({.id = id, .payload = std::string(400 << 10, 'x')});
  OrThrow((*inbox)->Put(batch));
  EXPECT_EQ(database.Count("waybill_inbox"), 4);
}

test_support::Finished Check(const std::string& config) {
  const test_support::ScratchFolder folder;
  return test_support::RunCli({"connector", "--check", "--config", folder.Write("c.toml", config)});
}

TEST(ConnectorConfigTest, EachProblemIsNamedWithItsLine) {
  const test_support::Finished checked = Check(R"([database]
url = "postgres:/shop:hunter2@db"
[[outbox]]
table = "t; DROP TABLE t"
pol_interval = "1s"
[[inbox]]
application = "Ledger"
[[to_rabbitmq]]
application = "Ledger"
queue = "q"
[[to_rabbitmq]]
application = "Other"
)");
  EXPECT_EQ(checked.exit_code, 1);
  EXPECT_THAT(checked.err, AllOf(HasSubstr("rabbitmq is missing"), HasSubstr("c.toml:2: database.url"),
                                 HasSubstr("c.toml:4: outbox.table: bad name"),
                                 HasSubstr("did you mean \"poll_interval\""),
                                 HasSubstr("c.toml:9: to_rabbitmq.application: another"),
                                 HasSubstr("c.toml:11: give either a queue"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(Check("").err, HasSubstr("nothing to do"));
}

TEST(ConnectorConfigTest, InboxesThatShareATableKeepIdsEquallyLong) {
  const test_support::ScratchFolder folder;
  const Config loaded = OrThrow(LoadConfig(folder.Write("c.toml", R"([database]
url = "sqlite://tables.db"
[[inbox]]
application = "Brief"
keep_ids = "1s"
[[inbox]]
application = "Ledger"
keep_ids = "2h"
)")));
  EXPECT_EQ(loaded.inboxes.at(0).keep_ids, absl::Hours(2));
}

TEST(ConnectorConfigTest, TheSampleIsValid) {
  const std::string sample = WAYBILL_SOURCE_DIR "/samples/connector/connector.toml";
  const test_support::Finished checked = test_support::RunToEnd(
      {test_support::ProgramPath("waybill"), "connector", "--check", "--config", sample}, "",
      {.environment = {{"SHOP_DB_PASSWORD", "a"}, {"RABBITMQ_PASSWORD", "b"}}});
  EXPECT_EQ(checked.out, "the configuration is valid\n") << checked;
}

}  // namespace
}  // namespace waybill::connector
