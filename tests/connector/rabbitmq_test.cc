// AMQP_Exchange's tables, and the bridges.
#include "absl/strings/str_cat.h"
#include "connector/amqp/channel.h"
#include "connector/amqp/publisher.h"
#include "connector/exchange/codec.h"
#include "gmock/gmock.h"
#include "tests/connector/fixture.h"
#include "waybill/client.h"

namespace waybill::connector {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

constexpr const char* kUnsentOutbound = "Outbound WHERE DateSent IS NULL AND ErrorFlag = {no}";
constexpr const char* kExchange = "[amqp_exchange]\nreload_interval = \"300ms\"\n";

class ExchangeTest : public testing::TestWithParam<std::string> {
 protected:
  ExchangeTest() { AddHost(database_, 1); }

  // Gives the name of a new queue in RabbitMQ. `changes` is for an UPDATE of its row.
  std::string AddQueue(int id, const char* direction, const std::string& changes = "") {
    static int queues = 0;
    std::string name = absl::StrCat("queue", ++queues);
    Publish(name, {});
    database_.Run(
        absl::StrCat("INSERT INTO Queues (Queue_Id, Host_Id, Direction, Name, SenderPollInterval) VALUES (",
                     id, ", 1, ?, ?, 20)"),
        {direction, name});
    if (!changes.empty())
      database_.Run(absl::StrCat("UPDATE Queues SET ", changes, " WHERE Queue_Id = ", id));
    return name;
  }

  void Write(int64_t queue, sql::Parameter message, sql::Parameter id = {}) {
    database_.Run("INSERT INTO Outbound (QueueId, Message, AppMsgId) VALUES (?, ?, ?)", {queue, message, id});
  }

  TestDatabase database_{GetParam()};
  ConnectorProcess connector_{database_.Toml() + kExchange};
};

// For what does not depend on the database.
class SqliteExchangeTest : public ExchangeTest {};

INSTANTIATE_TEST_SUITE_P(Each, ExchangeTest, testing::Values("PostgreSQL", "MySQL", "SQLite"), KindOf);
INSTANTIATE_TEST_SUITE_P(On, SqliteExchangeTest, testing::Values("SQLite"), KindOf);

TEST_P(ExchangeTest, OutboundRowsArePublishedInTheirCodePageOrFromBase64) {
  const std::string plain = AddQueue(1, "Out  ");
  const std::string cyrillic = AddQueue(2, "OUT", "Codepage = 1251");
  const std::string binary = AddQueue(3, "Out", "Base64Data = {yes}");
  Write(1, "Grüße 🚚", "order-7");
  Write(2, "Привет");
  Write(3, "AP8=");
  connector_.Start();
  const Batch first = Consume(plain, 1);
  EXPECT_THAT(PayloadsOf(first), ElementsAre("Grüße 🚚"));
  EXPECT_EQ(first[0].id, "order-7");
  EXPECT_THAT(PayloadsOf(Consume(cyrillic, 1)), ElementsAre("\xcf\xf0\xe8\xe2\xe5\xf2"));
  EXPECT_THAT(PayloadsOf(Consume(binary, 1)), ElementsAre(std::string("\0\xff", 2)));
  EXPECT_TRUE(database_.AwaitCount("Outbound WHERE DateSent IS NOT NULL", 3));
}

TEST_P(ExchangeTest, InboundMessagesBecomeRowsAndUndecodableOnesAreKeptInTheLog) {
  Publish(AddQueue(1, "In  "),
          {{.payload = "\xff"}, {.payload = std::string("a\0", 2)}, {.payload = "Grüße"}, {.payload = ""}});
  Publish(AddQueue(2, "in", "Codepage = 1251"), {{.payload = "\xcf\xf0\xe8\xe2\xe5\xf2"}});
  Publish(AddQueue(3, "In", "Base64Data = {yes}"), {{.payload = std::string("\0\xff", 2)}});
  connector_.Start();
  ASSERT_TRUE(database_.AwaitCount("Inbound WHERE DateReceived IS NOT NULL AND DateRead IS NULL", 4));
  EXPECT_THAT(database_.Select("SELECT QueueId, Message FROM Inbound ORDER BY QueueId, Message_Id"),
              ElementsAre("1|Grüße", "1|", "2|Привет", "3|AP8="));
  EXPECT_THAT(database_.Select(
                  "SELECT Source, HostId, QueueId, Details FROM Log WHERE IsError = {yes} ORDER BY Log_Id"),
              ElementsAre("Receiver_1|1|1|/w==", "Receiver_1|1|1|YQA="));
}

TEST_P(ExchangeTest, BadRowsAreFlaggedAndLoggedAndBlockNothing) {
  const std::string queue = AddQueue(1, "Out", "Codepage = 1252");
  Write(1, sql::Null());
  Write(1, "Привет");
  Write(1, std::string(RabbitMqServer::kMaxMessageBytes + 1, 'x'));
  std::string long_id;
  for (int i = 0; i < 200; ++i) long_id += "ü";
  Write(1, "an id of 400 bytes", long_id);
  Write(1, "good");
  connector_.Start();
  EXPECT_THAT(PayloadsOf(Consume(queue, 1)), ElementsAre("good"));
  ASSERT_TRUE(database_.AwaitCount(kUnsentOutbound, 0));
  EXPECT_THAT(database_.Select(
                  "SELECT Message_Id FROM Outbound WHERE ErrorFlag = {yes} AND DateSent IS NULL ORDER BY 1"),
              ElementsAre("1", "2", "3", "4"));
  EXPECT_THAT(
      database_.Select(
          "SELECT Source, Outbound_Id, Message FROM Log WHERE IsError = {yes} ORDER BY Outbound_Id"),
      ElementsAre("Sender_1|1|Message is NULL", "Sender_1|2|the character at byte 0 is not in code page 1252",
                  HasSubstr("larger than configured max size"), HasSubstr("the message id has 400 bytes")));
}

TEST_P(SqliteExchangeTest, ABadRowBlocksNothingWhenLogTakesNoEntry) {
  AddQueue(1, "Out");
  database_.Run("DROP TABLE Log");
  Write(1, sql::Null());
  Write(1, "good");
  connector_.Start();
  EXPECT_THAT(connector_.AwaitLine("set row 1 aside"), HasSubstr("Message is NULL"));
  EXPECT_EQ(database_.Count("Outbound WHERE DateSent IS NOT NULL"), 1);
}

TEST_P(SqliteExchangeTest, AnExchangeRoutesByKeyAndAnUnroutableRowIsNotSent) {
  AddQueue(1, "Out", "Exchange = 'orders', Name = 'paid'");
  AddQueue(2, "Out", "Exchange = 'orders', Name = 'unheard-of'");
  Write(1, "routed");
  Write(2, "nowhere");
  Write(2, "nowhere");
  connector_.Start();
  EXPECT_THAT(PayloadsOf(Consume("paid", 1)), ElementsAre("routed"));
  ASSERT_TRUE(database_.AwaitCount(kUnsentOutbound, 0));
  EXPECT_EQ(database_.Count("Outbound WHERE QueueId = 2 AND ErrorFlag = {yes} AND DateSent IS NULL"), 2);
  EXPECT_EQ(database_.Count("Log WHERE Message LIKE 'unroutable%unheard-of%'"), 2);
}

TEST_P(SqliteExchangeTest, RowsWaitForAMissingOrFullQueue) {
  AddQueue(1, "Out", "Name = 'late'");
  AddQueue(2, "Out", "Name = 'tight'");
  Write(1, "waited");
  for (const char* message : {"a", "b", "c", "d"}) Write(2, message);
  connector_.Start();
  EXPECT_THAT(connector_.AwaitLine("Sender_1: will try again"), HasSubstr("no queue 'late'"));
  EXPECT_THAT(connector_.AwaitLine("Sender_2: will try again"), HasSubstr("may be full"));
  EXPECT_EQ(database_.Count(kUnsentOutbound), 3);
  EXPECT_THAT(PayloadsOf(Consume("late", 1)), ElementsAre("waited"));
  // Room may come between the refusal of one and the arrival of the next.
  EXPECT_THAT(PayloadsOf(Consume("tight", 4)), testing::UnorderedElementsAre("a", "b", "c", "d"));
}

TEST_P(SqliteExchangeTest, RowsWaitForAQueueThatIsDeletedMeanwhile) {
  const std::string queue = AddQueue(1, "Out");
  connector_.Start();
  connector_.AwaitLine("Sender_1: running");
  const auto channel = OrThrow(amqp::Channel::Open(RabbitMqLogin()));
  amqp_queue_delete(channel->state(), amqp::Channel::kNumber, amqp_cstring_bytes(queue.c_str()),
                    /*if_unused=*/0, /*if_empty=*/0);
  OrThrow(channel->CheckReply());
  Write(1, "waited");
  connector_.AwaitLine("Sender_1: will try again");
  EXPECT_THAT(PayloadsOf(Consume(queue, 1)), ElementsAre("waited"));
}

TEST_P(SqliteExchangeTest, BadSettingsStopOnlyTheirQueueAndAreFollowedWhenMended) {
  AddHost(database_, 2);
  database_.Run("UPDATE Hosts SET Password = 'wrong-password' WHERE Host_Id = 2");
  const std::string good = AddQueue(1, "Out");
  const std::string mended = AddQueue(2, "Out", "Host_Id = 2");
  AddQueue(3, "Sideways");
  AddQueue(4, "In", "Codepage = 4711");
  AddQueue(5, "In", "Host_Id = 9");
  Write(1, "one");
  Write(2, "two");
  connector_.Start({"--verbose"});
  EXPECT_THAT(PayloadsOf(Consume(good, 1)), ElementsAre("one"));
  ASSERT_TRUE(database_.AwaitCount("Log WHERE IsError = {yes}", 4));
  EXPECT_THAT(database_.Select("SELECT Message FROM Log WHERE IsError = {yes} ORDER BY QueueId"),
              ElementsAre(HasSubstr("ACCESS_REFUSED"), HasSubstr("not In or Out"),
                          HasSubstr("unknown code page 4711"), HasSubstr("Host_Id 9")));

  database_.Run("UPDATE Hosts SET Password = ? WHERE Host_Id = 2", {RabbitMqServer::kPassword});
  EXPECT_THAT(PayloadsOf(Consume(mended, 1)), ElementsAre("two"));
  EXPECT_EQ(connector_.Stop(), 0);
  const auto has_password = testing::AnyOf(HasSubstr("wrong-password"), HasSubstr(RabbitMqServer::kPassword));
  EXPECT_THAT(database_.Select("SELECT * FROM Log"), Not(Contains(has_password)));
  EXPECT_THAT(connector_.log(), Not(has_password));
}

TEST_P(SqliteExchangeTest, TlsReachesAVirtualHost) {
  database_.Run(
      absl::StrCat("UPDATE Hosts SET SslEnabled = {yes}, VirtualHost = ?, Port = ", RabbitMq().tls_port()),
      {RabbitMqServer::kVirtualHost});
  const std::string queue = AddQueue(1, "Out");
  Write(1, "sealed");
  ConnectorProcess trusting(absl::StrCat(database_.Toml(), kExchange, "create_queues = true\nauthority = \"",
                                         RabbitMq().certificate(), "\"\n"));
  trusting.Start();
  ASSERT_TRUE(database_.AwaitCount("Outbound WHERE DateSent IS NOT NULL", 1));
  amqp::Server shop = RabbitMqLogin();
  shop.virtual_host = RabbitMqServer::kVirtualHost;
  EXPECT_THAT(PayloadsOf(Consume(queue, 1, shop)), ElementsAre("sealed"));
}

TEST(RabbitMqTlsTest, OnlyATrustedCertificateWithTheRightNameIsAccepted) {
  const auto open = [](const std::string& host, const std::string& authority) {
    amqp::Server server = RabbitMqLogin();
    server.host = host;
    server.port = RabbitMq().tls_port();
    server.tls = true;
    server.certificates.authority = authority;
    return amqp::OpenPublisher(server, {.routing_key = "paid"}).status().ToString();
  };
  const test_support::ScratchFolder folder;
  EXPECT_EQ(open("127.0.0.1", RabbitMq().certificate()), "OK");
  EXPECT_THAT(open("localhost", RabbitMq().certificate()), HasSubstr("not trusted"));
  EXPECT_THAT(open("127.0.0.1", WriteCertificate(folder, "stranger")), HasSubstr("not trusted"));
  EXPECT_THAT(open("127.0.0.1", ""), HasSubstr("not trusted"));
  EXPECT_THAT(open("127.0.0.1", folder.PathOf("missing.pem")), HasSubstr("missing.pem"));
}

TEST(CodePageTest, TextsOfAnyLengthConvertBothWays) {
  const std::vector<std::tuple<int, std::string, std::string>> cases{
      {1200, "A€", std::string("A\0\xac\x20", 4)},
      {1252, "€", "\x80"},
      {866, "Я", "\x9f"},
      {28605, "€", "\xa4"},
      {932, "あ", "\x82\xa0"},
      {37, "A", "\xc1"},
      {50220, "あ", "\x1b$B$\"\x1b(B"},
      {20127, std::string(10'000, 'a'), std::string(10'000, 'a')}};
  for (const auto& [code_page, text, bytes] : cases) {
    const exchange::Codec codec{.code_page = code_page};
    EXPECT_EQ(OrThrow(codec.ToBytes(text)), bytes) << code_page;
    EXPECT_EQ(OrThrow(codec.ToText(bytes)), text) << code_page;
  }
  EXPECT_FALSE(exchange::Codec{.code_page = 1200}.ToText("A").ok());
}

TEST(BridgeTest, MessagesCrossRabbitMqWithTheirKeysAndHeaders) {
  const BrokerProcess broker;
  ConnectorProcess connector(BrokerToml(broker) + RabbitMqToml() +
                             "[[to_rabbitmq]]\napplication = \"Old\"\nqueue = "
                             "\"across\"\n[[from_rabbitmq]]\nqueue = \"across\"\nto = \"New\"\n");
  connector.Start();
  const Client shop = OrThrow(Client::Connect("Shop", {.broker = broker.address()}));
  OrThrow(shop.Send("Old", "too long a name", {.headers = {{std::string(300, 'n'), "v"}}}));
  OrThrow(shop.Send("Old", std::string("\0\xff", 2),
                    {.key = "k", .headers = {{"tag", "v"}}, .correlation_id = "c"}));
  const Batch arrived = Receive(broker, "New", 1);
  EXPECT_THAT(PayloadsOf(arrived), ElementsAre(std::string("\0\xff", 2)));
  EXPECT_EQ(arrived[0].key, "k");
  EXPECT_EQ(arrived[0].correlation_id, "c");
  EXPECT_THAT(arrived[0].headers, ElementsAre(Pair("tag", "v")));
  EXPECT_TRUE(Eventually([&] {
    return broker.Cli({"dead", "list", "Old", "--json"}).out.find("over AMQP's limit") != std::string::npos;
  }));
}

TEST(BridgeTest, ContentTypeAndEncodingCrossInBothDirections) {
  const BrokerProcess broker;
  ConnectorProcess connector(BrokerToml(broker) + RabbitMqToml() +
                             "[[to_rabbitmq]]\napplication = \"Old\"\nqueue = \"typed-out\"\n"
                             "[[from_rabbitmq]]\nqueue = \"typed-in\"\nto = \"New\"\n");
  connector.Start();
  Publish("typed-in", {{.content_type = "text/csv", .payload = "a,b"}});
  EXPECT_THAT(Receive(broker, "New", 1).at(0).headers, ElementsAre(Pair("content-type", "text/csv")));
  const Client shop = OrThrow(Client::Connect("Shop", {.broker = broker.address()}));
  OrThrow(shop.Send("Old", "x", {.headers = {{"Content-Type", "image/png"}, {"Content-Encoding", "gzip"}}}));
  const Message published = Consume("typed-out", 1).at(0);
  EXPECT_EQ(published.content_type, "image/png");
  // In lower case it comes from the property.
  EXPECT_THAT(published.headers, Contains(Pair("content-encoding", "gzip")));
}

TEST(BridgeTest, JsonBecomesTypedCallsOnceAndBadMessagesAreKept) {
  const BrokerProcess broker;
  ConnectorProcess connector(BrokerToml(broker) + RabbitMqToml() + MailSchemaToml() + R"([[from_rabbitmq]]
queue = "texts"
to = "Mail"
method = "sample.Mail/SendSms"
deduplicate = true
[[to_rabbitmq]]
application = "Mail"
queue = "calls"
)");
  const Message repeated{.id = "1", .payload = R"({"phone": "1", "text": "a"})"};
  Publish("texts", {repeated,
                    repeated,
                    {.id = "2", .payload = "not JSON"},
                    {.payload = R"({"phone": "1", "text": "b"})"}});
  connector.Start();
  const Batch calls = Consume("calls", 2);
  EXPECT_THAT(PayloadsOf(calls), ElementsAre(R"({"phone":"1","text":"a"})", R"({"phone":"1","text":"b"})"));
  EXPECT_EQ(calls[0].method, "sample.Mail/SendSms");
  EXPECT_EQ(calls[0].content_type, "application/json");
  EXPECT_TRUE(MessageId::Parse(calls[0].id).ok());
  const Batch refused = Consume("texts.refused", 1);
  EXPECT_THAT(PayloadsOf(refused), ElementsAre("not JSON"));
  EXPECT_THAT(refused[0].headers, ElementsAre(Pair("waybill-error", HasSubstr("is not JSON"))));
}

TEST(BridgeTest, MessagesWaitInRabbitMqForAnApplicationThatIsNotThere) {
  const BrokerProcess broker("[[application]]\nname = \"Connector\"\n");
  ConnectorProcess connector(BrokerToml(broker) + RabbitMqToml() +
                             "[[from_rabbitmq]]\nqueue = \"early\"\nto = \"Late\"\n");
  Publish("early", {{.payload = "one"}, {.payload = "two"}});
  connector.Start();
  EXPECT_THAT(connector.AwaitLine("will try again"),
              AllOf(HasSubstr("from_rabbitmq early"), HasSubstr("no application")));
  connector.Kill();
  ASSERT_EQ(broker.Cli({"app", "add", "Late"}).exit_code, 0);
  connector.Start();
  EXPECT_THAT(PayloadsOf(Receive(broker, "Late", 2)), ElementsAre("one", "two"));
}

}  // namespace
}  // namespace waybill::connector
