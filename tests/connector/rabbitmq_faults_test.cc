// Flows from and to RabbitMQ while something has to wait, or does not fit.
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "connector/amqp/channel.h"
#include "connector/amqp/refused_queue.h"
#include "gmock/gmock.h"
#include "tests/connector/fixture.h"

namespace waybill::connector {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kFullApplication =
    "[[application]]\nname = \"Connector\"\n[[application]]\nname = \"Tight\"\nmax_messages = 2\n";

// RabbitMQ drops a message of this queue when a consumer gives it back for the second time.
void DeclareStrictQuorumQueue(const std::string& name) {
  const std::string type = "quorum";
  std::array arguments{amqp::TextHeader(amqp_cstring_bytes("x-queue-type"), type),
                       amqp_table_entry_t{.key = amqp_cstring_bytes("x-delivery-limit"),
                                          .value = {.kind = AMQP_FIELD_KIND_I32, .value = {.i32 = 1}}}};
  const auto channel = OrThrow(amqp::Channel::Open(RabbitMqLogin()));
  amqp_queue_declare(channel->state(), amqp::Channel::kNumber, amqp::Bytes(name), /*passive=*/0,
                     /*durable=*/1,
                     /*exclusive=*/0, /*auto_delete=*/0, {arguments.size(), arguments.data()});
  OrThrow(channel->CheckReply());
}

// Returns their payloads.
Strings PublishNumbered(const std::string& queue, int count) {
  Batch batch;
  for (int i = 0; i < count; ++i) batch.push_back({.key = "k", .payload = absl::StrCat(i)});
  Publish(queue, batch);
  return PayloadsOf(batch);
}

std::string BridgeToml(const BrokerProcess& broker, const std::string& queue, const std::string& to) {
  return absl::StrCat(BrokerToml(broker), RabbitMqToml(), "[[from_rabbitmq]]\nqueue = \"", queue,
                      "\"\nto = \"", to, "\"\n");
}

// It holds two messages at a time, so the connector has to try again many times.
Strings ReceiveFromTight(const BrokerProcess& broker, size_t count) {
  Strings payloads;
  while (payloads.size() < count) {
    for (const Message& message : Receive(broker, "Tight", 1)) payloads.push_back(message.payload);
  }
  return payloads;
}

[[nodiscard]] auto RaiseMemoryAlarm() {
  RabbitMq().Control({"set_vm_memory_high_watermark", "0"});
  return absl::Cleanup([] { RabbitMq().Control({"set_vm_memory_high_watermark", "0.4"}); });
}

TEST(QuorumQueueTest, MessagesWaitForAFullDestination) {
  const BrokerProcess broker(kFullApplication);
  DeclareStrictQuorumQueue("full");
  const Strings payloads = PublishNumbered("full", 12);
  ConnectorProcess connector(BridgeToml(broker, "full", "Tight"));
  connector.Start();
  connector.AwaitLine("Tight takes nothing now");
  EXPECT_EQ(ReceiveFromTight(broker, payloads.size()), payloads);
}

TEST(QuorumQueueTest, MessagesWaitThroughTheConsumerTimeoutAndArriveOnce) {
  const auto set_timeout = [](int timeout_ms, int tick_ms) {
    RabbitMq().Control(
        {"eval", absl::StrCat("application:set_env(rabbit, consumer_timeout, ", timeout_ms,
                              "), application:set_env(rabbit, channel_tick_interval, ", tick_ms, ").")});
  };
  const BrokerProcess broker(kFullApplication);
  DeclareStrictQuorumQueue("slow");
  const Strings payloads = PublishNumbered("slow", 12);
  ConnectorProcess connector(BridgeToml(broker, "slow", "Tight"));
  {
    set_timeout(2000, 200);
    const absl::Cleanup restore = [&] { set_timeout(1'800'000, 60'000); };
    connector.Start();
    connector.AwaitLine("timed out");
  }
  EXPECT_EQ(ReceiveFromTight(broker, payloads.size()), payloads);
  Publish("slow", {{.key = "k", .payload = "later"}});
  EXPECT_THAT(ReceiveFromTight(broker, 1), ElementsAre("later"));
}

TEST(QuorumQueueTest, MessagesWaitForATableThatTakesNoRow) {
  TestDatabase database("SQLite");
  ConnectorProcess connector(database.Toml() + "[amqp_exchange]\n");
  DeclareStrictQuorumQueue("blocked");
  const Strings payloads = PublishNumbered("blocked", 5);
  AddHost(database, 1, /*prefetch=*/10);
  database.Run("INSERT INTO Queues (Host_Id, Direction, Name) VALUES (1, 'In', 'blocked')");
  // Each missing table makes an error of its own, so the log shows that the flow has failed three times.
  const auto fail_on = [&](const std::string& table) {
    database.Run(absl::StrCat("CREATE TRIGGER ", table, " BEFORE INSERT ON Inbound BEGIN DELETE FROM ", table,
                              "; END"));
  };
  fail_on("first");
  connector.Start();
  for (const auto& [table, next] : {std::pair("first", "second"), {"second", "third"}}) {
    connector.AwaitLine(absl::StrCat("main.", table));
    fail_on(next);
    database.Run(absl::StrCat("DROP TRIGGER ", table));
  }
  connector.AwaitLine("main.third");
  database.Run("DROP TRIGGER third");
  ASSERT_TRUE(database.AwaitCount("Inbound", 5));
  EXPECT_EQ(database.Select("SELECT Message FROM Inbound ORDER BY Message_Id"), payloads);
}

TEST(RefusedQueueTest, HeadersThatFillAFrameAreCopiedOnceWithoutTheReason) {
  const BrokerProcess broker;
  DeclareStrictQuorumQueue("wide");
  // The frame takes 20 bytes, and the flags, the delivery mode and the table around the value take 14.
  const std::string filler(AMQP_DEFAULT_FRAME_SIZE - 20 - 14, 'x');
  Publish("wide",
          {{.payload = "before"}, {.headers = {{"h", filler}}, .payload = "wide"}, {.payload = "after"}});
  {
    // At the second delivery RabbitMQ adds a header, and so exceeds frame_max itself.
    const auto channel = OrThrow(amqp::Channel::Open(RabbitMqLogin()));
    OrThrow(channel->Consume("wide", 10));
    for (int deliveries = 0; deliveries < 3; ++deliveries) {
      OrThrow(channel->Next(absl::FromChrono(test_support::kPatience)));
      OrThrow(channel->ReadContent());
    }
  }
  ConnectorProcess connector(BridgeToml(broker, "wide", "New"));
  connector.Start();
  EXPECT_THAT(PayloadsOf(Receive(broker, "New", 2)), ElementsAre("before", "after"));
  connector.AwaitLine("lacks the header \"waybill-error\"");
  const Batch copies = Consume("wide.refused", 1);
  EXPECT_THAT(PayloadsOf(copies), ElementsAre("wide"));
  EXPECT_TRUE(copies[0].headers == (Headers{{"h", filler}}));
}

TEST(RefusedQueueTest, AQueueWithTheLongestNameHasOne) {
  const BrokerProcess broker;
  const std::string queue(amqp::kMaxNameBytes, 'q');
  Publish(queue, {{.key = std::string(2000, 'k'), .payload = "bad"}});
  ConnectorProcess connector(BridgeToml(broker, queue, "New"));
  connector.Start();
  EXPECT_THAT(PayloadsOf(Consume(amqp::RefusedQueueName(queue), 1)), ElementsAre("bad"));
  EXPECT_NE(amqp::RefusedQueueName(queue), amqp::RefusedQueueName(queue.substr(1)));
}

TEST(RefusedQueueTest, ACopyKeepsWhatABridgeOmitsAndLogs) {
  const BrokerProcess broker;
  Publish("rich", {});
  const std::string long_key(2000, 'k');
  std::array headers{
      amqp_table_entry_t{.key = amqp_cstring_bytes("nested"),
                         .value = {.kind = AMQP_FIELD_KIND_TABLE, .value = {.table = amqp_empty_table}}},
      amqp::TextHeader(amqp_cstring_bytes("waybill-key"), long_key)};
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_REPLY_TO_FLAG;
  properties.headers = {headers.size(), headers.data()};
  properties.reply_to = amqp_cstring_bytes("answers");
  OrThrow(OrThrow(amqp::Channel::Open(RabbitMqLogin()))
              ->Publish({.routing_key = "rich"}, properties, amqp_cstring_bytes("x")));
  ConnectorProcess connector(BridgeToml(broker, "rich", "New"));
  connector.Start();
  connector.AwaitLine("sent without the header \"nested\"");
  EXPECT_THAT(Consume("rich.refused", 1).at(0).omitted,
              ElementsAre("the property reply_to", "the header \"nested\""));
}

TEST(RabbitMqAlarmTest, GoodMessagesPassARefusedOneThatCannotBeCopied) {
  const BrokerProcess broker;
  Publish("alarmed", {{.key = std::string(2000, 'k'), .payload = "bad"}});
  const Strings payloads = PublishNumbered("alarmed", 5);
  ConnectorProcess connector(BrokerToml(broker) + RabbitMqToml() +
                             "prefetch = 2\n[[from_rabbitmq]]\nqueue = \"alarmed\"\nto = \"New\"\n");
  {
    const auto alarm = RaiseMemoryAlarm();
    connector.Start();
    EXPECT_EQ(PayloadsOf(Receive(broker, "New", payloads.size())), payloads);
    connector.AwaitLine("refused messages wait for the queue \"alarmed.refused\"");
  }
  EXPECT_THAT(PayloadsOf(Consume("alarmed.refused", 1)), ElementsAre("bad"));
}

TEST(RabbitMqAlarmTest, ChangesToQueuesApplyWhileASenderIsBlocked) {
  TestDatabase database("SQLite");
  ConnectorProcess connector(database.Toml() + "[amqp_exchange]\nreload_interval = \"200ms\"\n");
  Publish("stuck", {});
  Publish("added", {{.payload = "inbound"}});
  AddHost(database, 1);
  database.Run("INSERT INTO Queues (Host_Id, Direction, Name) VALUES (1, 'Out', 'stuck')");
  database.Run("INSERT INTO Outbound (QueueId, Message) VALUES (1, 'outbound')");
  const auto alarm = RaiseMemoryAlarm();
  connector.Start();
  connector.AwaitLine("RabbitMQ takes nothing now");
  database.Run("UPDATE Queues SET Name = 'renamed'");
  database.Run("INSERT INTO Queues (Host_Id, Direction, Name) VALUES (1, 'In', 'added')");
  EXPECT_TRUE(database.AwaitCount("Inbound", 1));
  EXPECT_THAT(connector.AwaitLine("no queue 'renamed'"), HasSubstr("Sender_1"));
  EXPECT_EQ(database.Count("Outbound WHERE DateSent IS NULL"), 1);
}

}  // namespace
}  // namespace waybill::connector
