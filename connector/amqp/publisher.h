#pragma once

#include <memory>

#include "connector/amqp/server.h"
#include "connector/message.h"

namespace waybill::connector::amqp {

// Publishes persistent messages. One is delivered once RabbitMQ has confirmed it, refused if the exchange
// routes it nowhere or RabbitMQ objects to it, and deferred if its queue is full or has gone. Fails if the
// target is missing.
absl::StatusOr<std::unique_ptr<Sink>> OpenPublisher(const Server& server, const Target& target,
                                                    const FlowContext& context = {});

}  // namespace waybill::connector::amqp
