// 50,000 rows travel from a PostgreSQL table to a MariaDB table, while every process on their way is killed.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <random>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tests/connector/fixture.h"

namespace waybill::connector {
namespace {

constexpr int kRows = 50'000;

// Kills a process, and starts it again.
using Crash = std::function<void()>;

template <typename Process>
Crash CrashOf(Process& process) {
  return [&process] {
    process.Kill();
    process.Start();
  };
}

uint64_t Seed() {
  const char* given = std::getenv("WAYBILL_SEED");  // NOLINT(concurrency-mt-unsafe): only read
  return given == nullptr ? 1 : std::stoul(given);
}

// Each row holds its number, from 1.
struct Pipeline {
  // An INSERT that takes them from the column n.
  std::string insert;
  std::string unsent;
  std::string arrived_table;
  std::string arrived_column;
};

class ConnectorCrashTest : public testing::Test {
 protected:
  // Each crash has its own share of the rows, and comes when a random part of that has arrived.
  void SendWithCrashes(const Pipeline& pipeline, ConnectorProcess& sender, ConnectorProcess& receiver,
                       std::vector<Crash> crashes) {
    crashes.insert(crashes.end(), {CrashOf(sender), CrashOf(sender), CrashOf(receiver), CrashOf(receiver),
                                   CrashOf(Postgres()), CrashOf(MySql())});
    std::mt19937_64 random(Seed());
    std::ranges::shuffle(crashes, random);
    sender.Start();
    receiver.Start();
    const int share = kRows / static_cast<int>(crashes.size());
    int written = 0;
    for (const Crash& crash : crashes) {
      const int64_t moment =
          to_.Count(pipeline.arrived_table) + std::uniform_int_distribution(1, share / 2)(random);
      from_.Run(absl::Substitute("$0 FROM generate_series($1, $2) AS n", pipeline.insert, written + 1,
                                 written + share));
      written += share;
      ASSERT_TRUE(Eventually([&] { return to_.Count(pipeline.arrived_table) >= moment; }));
      crash();
      from_.Reconnect();
      to_.Reconnect();
      // The next crash should meet processes that are at work again.
      ASSERT_TRUE(from_.AwaitCount(pipeline.unsent, 0));
      ASSERT_TRUE(Eventually([&] { return to_.Count(pipeline.arrived_table) >= written; }));
    }
    ASSERT_EQ(written, kRows);
    const std::string summary =
        absl::Substitute("SELECT COUNT(DISTINCT $0 + 0), MIN($0 + 0), MAX($0 + 0) FROM $1",
                         pipeline.arrived_column, pipeline.arrived_table);
    ASSERT_TRUE(Eventually([&] { return to_.Select(summary) == Strings{"50000|1|50000"}; }))
        << to_.Select(summary)[0];
  }

  TestDatabase from_{"PostgreSQL"};
  TestDatabase to_{"MySQL"};
};

TEST_F(ConnectorCrashTest, ThroughWaybillNoRowIsLostOrDoubled) {
  BrokerProcess broker;
  ConnectorProcess sender(from_.Toml() + BrokerToml(broker) + "[[outbox]]\n");
  ConnectorProcess receiver(to_.Toml() + BrokerToml(broker) + "[[inbox]]\napplication = \"Ledger\"\n");
  ASSERT_NO_FATAL_FAILURE(
      SendWithCrashes({.insert = "INSERT INTO waybill_outbox (destination, payload) SELECT 'Ledger', n",
                       .unsent = "waybill_outbox WHERE sent_at IS NULL",
                       .arrived_table = "waybill_inbox",
                       .arrived_column = "payload"},
                      sender, receiver, {CrashOf(broker), CrashOf(broker)}));
  // A copy could still be on its way.
  ASSERT_TRUE(Eventually([&] {
    const test_support::Finished waiting = broker.Cli({"queue", "peek", "Ledger", "--json"});
    return waiting.exit_code == 0 && waiting.out.find("\"id\"") == std::string::npos;
  }));
  EXPECT_EQ(receiver.Stop(), 0);
  EXPECT_EQ(to_.Count("waybill_inbox"), kRows);
}

TEST_F(ConnectorCrashTest, ThroughRabbitMqNoRowIsLost) {
  ConnectorProcess sender(from_.Toml() + "[amqp_exchange]\n");
  ConnectorProcess receiver(to_.Toml() + "[amqp_exchange]\n");
  Publish("long-haul", {});
  for (const auto& [database, direction] : {std::pair(&from_, "Out"), std::pair(&to_, "In")}) {
    AddHost(*database, 1, /*prefetch=*/1000);
    database->Run(
        "INSERT INTO Queues (Host_Id, Direction, Name, SenderPollInterval) VALUES (1, ?, 'long-haul', 50)",
        {direction});
  }
  SendWithCrashes({.insert = "INSERT INTO Outbound (QueueId, Message) SELECT 1, n",
                   .unsent = "Outbound WHERE DateSent IS NULL",
                   .arrived_table = "Inbound",
                   .arrived_column = "Message"},
                  sender, receiver, {CrashOf(RabbitMq()), CrashOf(sender)});
  std::cout << "Rows that arrived twice: " << to_.Count("Inbound") - kRows << '\n';
}

}  // namespace
}  // namespace waybill::connector
