// AMQP_Exchange's settings, which are in its tables Hosts and Queues.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "connector/amqp/server.h"
#include "connector/exchange/codec.h"
#include "connector/tables/session.h"

namespace waybill::connector::exchange {

struct Settings {
  // How often Hosts and Queues are read again.
  absl::Duration reload_interval = absl::Seconds(10);
  // What those tables have no columns for.
  amqp::Certificates certificates{};
  bool create_queues = false;
};

// A row of Queues, with its host: one queue in one direction.
struct QueueSettings {
  int64_t queue_id = 0;
  int64_t host_id = 0;
  bool outbound = false;
  amqp::Server server{};
  amqp::Target target{};
  absl::Duration poll_interval = absl::ZeroDuration();
  Codec codec{};

  friend bool operator==(const QueueSettings&, const QueueSettings&) = default;
};

// By Queue_Id. An invalid row has its error, which holds no password.
using QueuesById = std::map<int64_t, absl::StatusOr<QueueSettings>>;
absl::StatusOr<QueuesById> ReadQueues(Session& session, const Settings& settings);

// AMQP_Exchange's five tables.
std::vector<Session::Table> Tables();

}  // namespace waybill::connector::exchange
