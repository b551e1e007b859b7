#include "connector/connector.h"

#include "connector/amqp/consumer.h"
#include "connector/amqp/publisher.h"
#include "connector/broker/receiver.h"
#include "connector/broker/sender.h"

namespace waybill::connector {
namespace {

Flow FlowOf(const Config& config, const OutboxSettings& outbox) {
  Flow flow{.name = "outbox " + outbox.table};
  flow.open_source = [database = *config.database, outbox](const FlowContext& /*context*/) {
    return OpenOutbox(database, outbox);
  };
  flow.open_sink = [broker = config.broker, outbox](const FlowContext& context) {
    return OpenSender(broker, outbox.application, std::nullopt, context);
  };
  return flow;
}

Flow FlowOf(const Config& config, const InboxSettings& inbox) {
  Flow flow{.name = "inbox " + inbox.application};
  flow.open_source = [broker = config.broker, inbox](const FlowContext& /*context*/) {
    return OpenReceiver(broker, inbox.application);
  };
  flow.open_sink = [database = *config.database, inbox](const FlowContext& context) {
    return OpenInbox(database, inbox, context);
  };
  return flow;
}

Flow FlowOf(const Config& config, const FromRabbitMq& bridge) {
  FixedRoute route{.destination = bridge.to, .method = bridge.method};
  if (bridge.deduplicate) route.id_scope = bridge.queue;
  Flow flow{.name = "from_rabbitmq " + bridge.queue};
  flow.open_source = [server = config.rabbitmq, bridge](const FlowContext& context) {
    return amqp::OpenConsumer(server, bridge.queue, context);
  };
  flow.open_sink = [broker = config.broker, bridge, route](const FlowContext& context) {
    return OpenSender(broker, bridge.application, route, context);
  };
  return flow;
}

Flow FlowOf(const Config& config, const ToRabbitMq& bridge) {
  Flow flow{.name = "to_rabbitmq " + bridge.application};
  flow.open_source = [broker = config.broker, bridge](const FlowContext& /*context*/) {
    return OpenReceiver(broker, bridge.application);
  };
  flow.open_sink = [server = config.rabbitmq, bridge](const FlowContext& context) {
    return amqp::OpenPublisher(server, bridge.target, context);
  };
  return flow;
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
