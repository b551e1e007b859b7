// The connector's configuration file. docs/connector.md describes each key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "connector/amqp/server.h"
#include "connector/broker/access.h"
#include "connector/exchange/queue_settings.h"
#include "connector/tables/access.h"
#include "connector/tables/inbox.h"
#include "connector/tables/outbox.h"

namespace waybill::connector {

// A bridge from a RabbitMQ queue to a Waybill address.
struct FromRabbitMq {
  std::string queue{};
  std::string to{};
  // With it, each message is a request as JSON.
  std::string method{};
  // Whom receivers see as the sender.
  std::string application = "Connector";
  // Whether a message id that comes again means the same message.
  bool deduplicate = false;
};

// A bridge from a Waybill application's queue to RabbitMQ.
struct ToRabbitMq {
  std::string application{};
  amqp::Target target{};
};

struct Config {
  // There is one if anything below needs it.
  std::optional<DatabaseAccess> database{};
  BrokerAccess broker{};
  amqp::Server rabbitmq{};

  std::vector<OutboxSettings> outboxes{};
  std::vector<InboxSettings> inboxes{};
  std::vector<FromRabbitMq> from_rabbitmq{};
  std::vector<ToRabbitMq> to_rabbitmq{};
  std::optional<exchange::Settings> amqp_exchange{};
};

// Also reads the secrets and .proto files that it names, and connects to nothing. The error has a line
// "FILE:LINE: problem" for each problem, and shows no secret.
absl::StatusOr<Config> LoadConfig(const std::string& path);

}  // namespace waybill::connector
