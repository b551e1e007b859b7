#include "connector/connector.h"

#include "connector/amqp/consumer.h"
#include "connector/amqp/publisher.h"
#include "connector/broker/receiver.h"
#include "connector/broker/sender.h"

namespace waybill::connector {
namespace {

Flow FlowOf(const Config& config, const OutboxSettings& outbox) {
  return {.name = "outbox " + outbox.table,
          .open_source = [database = *config.database, outbox] { return OpenOutbox(database, outbox); },
          .open_sink = [broker = config.broker,
                        outbox](const Warn&) { return OpenSender(broker, outbox.application); }};
}

Flow FlowOf(const Config& config, const InboxSettings& inbox) {
  return {
      .name = "inbox " + inbox.application,
      .open_source = [broker = config.broker, inbox] { return OpenReceiver(broker, inbox.application); },
      .open_sink = [database = *config.database, inbox](const Warn&) { return OpenInbox(database, inbox); }};
}

Flow FlowOf(const Config& config, const FromRabbitMq& bridge) {
  FixedRoute route{.destination = bridge.to, .method = bridge.method};
  if (bridge.deduplicate) route.origin_of_ids = bridge.queue;
  return {
      .name = "from_rabbitmq " + bridge.queue,
      .open_source = [server = config.rabbitmq, bridge] { return amqp::OpenConsumer(server, bridge.queue); },
      .open_sink = [broker = config.broker, bridge,
                    route](const Warn&) { return OpenSender(broker, bridge.application, route); }};
}

Flow FlowOf(const Config& config, const ToRabbitMq& bridge) {
  return {
      .name = "to_rabbitmq " + bridge.application,
      .open_source = [broker = config.broker, bridge] { return OpenReceiver(broker, bridge.application); },
      .open_sink = [server = config.rabbitmq,
                    bridge](const Warn& warn) { return amqp::OpenPublisher(server, bridge.target, warn); }};
}

}  // namespace

Connector::Connector(const Config& config, const Log& log) {
  const auto start = [&](const auto& all) {
    for (const auto& settings : all) workers_.emplace_back(FlowOf(config, settings), log);
  };
  start(config.outboxes);
  start(config.inboxes);
  start(config.from_rabbitmq);
  start(config.to_rabbitmq);
  if (config.amqp_exchange) exchange_.emplace(*config.database, *config.amqp_exchange, log);
}

Connector::~Connector() {
  for (Worker& worker : workers_) worker.RequestStop();
}

absl::StatusOr<std::vector<std::string>> CreateTables(const Config& config) {
  std::vector<Session::Table> tables;
  if (config.amqp_exchange) tables = exchange::Tables();
  for (const OutboxSettings& outbox : config.outboxes) tables.push_back(OutboxTable(outbox));
  for (const InboxSettings& inbox : config.inboxes) {
    const std::vector<Session::Table> own = InboxTables(inbox);
    tables.insert(tables.end(), own.begin(), own.end());
  }
  if (tables.empty()) return std::vector<std::string>();
  absl::StatusOr<Session> session = Session::Open(config.database->database);
  if (!session.ok()) return session.status();
  return session->Create(tables);
}

}  // namespace waybill::connector
