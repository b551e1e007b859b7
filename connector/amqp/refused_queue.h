// The queue that keeps the messages which a sink has refused. Rejecting them instead would destroy them,
// unless their queue happens to have a dead-letter exchange.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "connector/amqp/content.h"
#include "connector/amqp/server.h"

namespace waybill::connector::amqp {

// QUEUE.refused. If RabbitMQ would not allow that name, a shortened one with a hash of QUEUE in it.
std::string RefusedQueueName(const std::string& queue);

struct Refusal {
  Content content;
  std::string reason;
};

struct CopyResult {
  // How many refusals, counted from the first, RabbitMQ has confirmed.
  size_t copied = 0;
  // Why the others are not.
  absl::Status status{};
  // What the copies lack.
  std::vector<std::string> warnings{};
};

// Publishes a persistent copy of each, with its reason in the header "waybill-error", and declares the queue
// if it is missing. During an alarm of RabbitMQ it waits, until `abort` is requested.
CopyResult CopyToRefusedQueue(const Server& server, const std::string& queue,
                              const std::vector<Refusal>& refusals, const std::stop_token& abort);

}  // namespace waybill::connector::amqp
