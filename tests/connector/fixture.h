#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "connector/amqp/server.h"
#include "connector/message.h"
#include "connector/tables/session.h"
#include "gtest/gtest.h"
#include "tests/servers/database_server.h"
#include "tests/servers/rabbitmq_server.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"

namespace waybill::connector {

using test_support::BrokerProcess;
using test_support::Eventually;
using test_support::RabbitMqServer;
using Strings = std::vector<std::string>;

inline void OrThrow(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

// All tests share these servers. Each starts at its first use.
test_support::DatabaseServer& Postgres();
test_support::DatabaseServer& MySql();
// Its exchange "orders" routes the key "paid" to the queue "paid". The queue "tight" holds two messages.
RabbitMqServer& RabbitMq();

// A new database. `kind` is "PostgreSQL", "MySQL" or "SQLite".
class TestDatabase {
 public:
  explicit TestDatabase(const std::string& kind);
  explicit TestDatabase(test_support::DatabaseServer& server);

  const std::string& url() const { return url_; }
  // Its table for a connector's configuration.
  std::string Toml() const { return "[database]\nurl = \"" + url_ + "\"\n"; }

  Session Connect() const { return OrThrow(Session::Open(OrThrow(sql::Database::Parse(url_)))); }
  void Reconnect() { session_ = Connect(); }
  void Run(const std::string& statement, const sql::Parameters& parameters = {});
  // Each row as its cells with '|' between, where NULL is "-".
  Strings Select(const std::string& query);
  // `rows` is what follows FROM.
  int64_t Count(const std::string& rows);
  [[nodiscard]] bool AwaitCount(const std::string& rows, int64_t count);

 private:
  test_support::ScratchFolder folder_;
  std::string url_;
  Session session_;
};

// A real `waybill connector`, whose tables exist. If a test fails, it shows the log.
class ConnectorProcess {
 public:
  // The configuration can name $RABBITMQ_PASSWORD.
  explicit ConnectorProcess(const std::string& config);
  ~ConnectorProcess();

  test_support::Finished Run(const std::string& flag) const;
  void Start(const Strings& flags = {});
  void Kill();
  int Stop();

  std::string AwaitLine(const std::string& text) const { return process_->AwaitLine(text); }
  std::string log() const { return earlier_logs_ + (process_ ? process_->err() : ""); }

 private:
  Strings Command(const Strings& flags) const;

  test_support::ScratchFolder folder_;
  std::optional<test_support::Process> process_;
  std::string earlier_logs_;
};

// Tables for a connector's configuration.
std::string BrokerToml(const BrokerProcess& broker);
std::string RabbitMqToml();
std::string MailSchemaToml();

// Adds the shared RabbitMQ to Hosts.
void AddHost(TestDatabase& database, int id, std::optional<int64_t> prefetch = std::nullopt);

// The test's own login to RabbitMQ. With it, missing queues are declared.
amqp::Server RabbitMqLogin();
void Publish(const std::string& queue, Batch messages);
// Waits for at least so many.
Batch Consume(const std::string& queue, size_t count, const amqp::Server& server = RabbitMqLogin());
Strings PayloadsOf(const Batch& batch);

// Waits for so many of an application's messages, and acknowledges them.
Batch Receive(const BrokerProcess& broker, const std::string& application, size_t count);

// Names a test by its kind of database.
inline std::string KindOf(const testing::TestParamInfo<std::string>& test) { return test.param; }

}  // namespace waybill::connector
