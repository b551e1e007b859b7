#include "tests/connector/fixture.h"

#include <csignal>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "connector/amqp/consumer.h"
#include "connector/amqp/publisher.h"
#include "connector/broker/receiver.h"
#include "gtest/gtest.h"

namespace waybill::connector {
namespace {

constexpr const char* kDefinitions = R"(
  "exchanges": [{"vhost": "/", "name": "orders", "type": "direct", "durable": true, "auto_delete": false,
                 "arguments": {}}],
  "queues": [{"vhost": "/", "name": "paid", "durable": true, "auto_delete": false, "arguments": {}},
             {"vhost": "/", "name": "tight", "durable": true, "auto_delete": false,
              "arguments": {"x-queue-type": "classic", "x-max-length": 2, "x-overflow": "reject-publish"}}],
  "bindings": [{"vhost": "/", "source": "orders", "routing_key": "paid", "destination": "paid",
                "destination_type": "queue", "arguments": {}}])";

std::string NewUrl(const std::string& kind, const test_support::ScratchFolder& folder) {
  if (kind == "SQLite") return "sqlite://" + folder.PathOf("tables.db");
  test_support::DatabaseServer& server = kind == "MySQL" ? MySql() : Postgres();
  return server.Url(server.NewDatabase());
}

test_support::ProcessOptions Environment() {
  return {.environment = {{"RABBITMQ_PASSWORD", RabbitMqServer::kPassword}}};
}

Batch Drain(Source& source, size_t count) {
  Batch all;
  const bool complete = Eventually([&] {
    Batch batch = OrThrow(source.Take());
    for (Message& message : batch) message.SetDisposition(Disposition::kDelivered);
    if (!batch.empty()) OrThrow(source.Settle(batch));
    all.insert(all.end(), batch.begin(), batch.end());
    return all.size() >= count;
  });
  if (!complete) throw std::runtime_error(absl::StrCat("only ", all.size(), " of ", count, " messages came"));
  return all;
}

}  // namespace

test_support::DatabaseServer& Postgres() {
  static test_support::PostgresServer server;
  return server;
}

test_support::DatabaseServer& MySql() {
  static test_support::MySqlServer server;
  return server;
}

RabbitMqServer& RabbitMq() {
  static RabbitMqServer server(kDefinitions);
  return server;
}

TestDatabase::TestDatabase(const std::string& kind) : url_(NewUrl(kind, folder_)), session_(Connect()) {}

TestDatabase::TestDatabase(test_support::DatabaseServer& server)
    : url_(server.Url(server.NewDatabase())), session_(Connect()) {}

void TestDatabase::Run(const std::string& statement, const sql::Parameters& parameters) {
  OrThrow(session_.Execute(statement, parameters));
}

Strings TestDatabase::Select(const std::string& query) {
  Strings lines;
  for (const sql::Row& row : OrThrow(session_.Query(query))) {
    lines.push_back(absl::StrJoin(
        row, "|", [](std::string* line, const sql::Cell& cell) { *line += cell.value_or("-"); }));
  }
  return lines;
}

int64_t TestDatabase::Count(const std::string& rows) {
  return std::stoll(Select("SELECT COUNT(*) FROM " + rows).at(0));
}

bool TestDatabase::AwaitCount(const std::string& rows, int64_t count) {
  return Eventually([&] { return Count(rows) == count; });
}

ConnectorProcess::ConnectorProcess(const std::string& config) {
  folder_.Write("connector.toml", config);
  const test_support::Finished created = Run("--create-tables");
  if (created.exit_code != 0) throw std::runtime_error(created.err);
}

ConnectorProcess::~ConnectorProcess() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0)
    std::cerr << "The connector's log:\n" << log();
}

Strings ConnectorProcess::Command(const Strings& flags) const {
  Strings command{test_support::ProgramPath("waybill"), "connector", "--config",
                  folder_.PathOf("connector.toml")};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

test_support::Finished ConnectorProcess::Run(const std::string& flag) const {
  return test_support::RunToEnd(Command({flag}), "", Environment());
}

void ConnectorProcess::Start(const Strings& flags) {
  earlier_logs_ = log();
  process_.emplace(Command(flags), Environment());
}

void ConnectorProcess::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait();
}

int ConnectorProcess::Stop() {
  process_->Signal(SIGTERM);
  return process_->Wait();
}

std::string BrokerToml(const BrokerProcess& broker) {
  return "[broker]\naddress = \"" + broker.address() + "\"\n";
}

std::string RabbitMqToml() {
  return absl::StrCat("[rabbitmq]\nhost = \"127.0.0.1\"\nport = ", RabbitMq().port(), "\nuser = \"",
                      RabbitMqServer::kUser,
                      "\"\npassword_env = \"RABBITMQ_PASSWORD\"\ncreate_queues = true\n");
}

std::string MailSchemaToml() {
  return "[schema]\nprotos = [\"" WAYBILL_SOURCE_DIR "/samples/mail/mail.proto\"]\n";
}

void AddHost(TestDatabase& database, int id, std::optional<int64_t> prefetch) {
  database.Run(
      absl::StrCat("INSERT INTO Hosts (Host_Id, Host, Port, Username, Password, PrefetchCount) VALUES (", id,
                   ", '127.0.0.1', ", RabbitMq().port(), ", ?, ?, ?)"),
      {RabbitMqServer::kUser, RabbitMqServer::kPassword, prefetch ? sql::Parameter(*prefetch) : sql::Null()});
}

amqp::Server RabbitMqLogin() {
  return {.host = "127.0.0.1",
          .port = RabbitMq().port(),
          .user = RabbitMqServer::kUser,
          .password = RabbitMqServer::kPassword,
          .create_queues = true};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): Put changes the batch.
void Publish(const std::string& queue, Batch messages) {
  OrThrow(OrThrow(amqp::OpenPublisher(RabbitMqLogin(), {.routing_key = queue}))->Put(messages));
  for (const Message& message : messages) OrThrow(message.reason);
}

Batch Consume(const std::string& queue, size_t count, const amqp::Server& server) {
  return Drain(*OrThrow(amqp::OpenConsumer(server, queue)), count);
}

Strings PayloadsOf(const Batch& batch) {
  Strings payloads;
  payloads.reserve(batch.size());
  for (const Message& message : batch) payloads.push_back(message.payload);
  return payloads;
}

Batch Receive(const BrokerProcess& broker, const std::string& application, size_t count) {
  return Drain(*OrThrow(OpenReceiver({.client = {.broker = broker.address()}}, application)), count);
}

}  // namespace waybill::connector
