#pragma once

#include <memory>
#include <string>

#include "connector/amqp/server.h"
#include "connector/message.h"

namespace waybill::connector::amqp {

// Takes a queue's messages, and acknowledges each once it is settled. A refused one is first copied to the
// queue that refused_queue.h describes. Fails if the queue is missing.
//
// A quorum queue counts each message that a consumer gives back, and drops it at its delivery limit. So this
// source stays open and keeps the messages that have to wait. If RabbitMQ ends the connection, as after its
// consumer timeout, it connects again only when it has settled them all.
absl::StatusOr<std::unique_ptr<Source>> OpenConsumer(const Server& server, const std::string& queue,
                                                     const FlowContext& context = {});

}  // namespace waybill::connector::amqp
