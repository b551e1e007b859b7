#pragma once

#include <memory>

#include "connector/amqp/server.h"
#include "connector/parcel.h"

namespace waybill::connector::amqp {

// Publishes persistent messages. One is delivered once RabbitMQ has confirmed it, refused if it reaches no
// queue or RabbitMQ objects to it, and deferred if a queue is full. Fails if the target is missing.
absl::StatusOr<std::unique_ptr<Sink>> OpenPublisher(const Server& server, const Target& target,
                                                    Warn warn = nullptr);

}  // namespace waybill::connector::amqp
