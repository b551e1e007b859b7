#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "connector/amqp/channel.h"
#include "connector/amqp/content.h"

namespace waybill::connector::amqp {

struct Delivery {
  uint64_t tag = 0;
  Content content;
};

// Receives one queue's messages and acknowledges them, over one connection after another. For one thread.
//
// A delivery can still be acknowledged after its connection is lost. RabbitMQ has then put the message back,
// so it is acknowledged when it comes again, and not passed on.
class Subscription {
 public:
  Subscription(Server server, std::string queue, FlowContext context);

  bool connected() const { return channel_ != nullptr; }
  // Call it only when every delivery has been acknowledged, since tags start anew.
  absl::Status Connect();

  // Nothing if no message comes in time, or if the connection is lost. It also answers heartbeats.
  std::optional<Delivery> Receive(absl::Duration timeout);

  void Acknowledge(const Delivery& delivery);
  // The same in one frame, for the oldest of the unacknowledged deliveries.
  void AcknowledgeOldest(std::span<const Delivery> deliveries);

 private:
  absl::StatusOr<std::optional<Delivery>> ReadDelivery(absl::Duration timeout);
  bool WasAcknowledged(const Delivery& delivery, bool redelivered);
  void SendAck(std::span<const Delivery> deliveries, bool multiple);
  void Disconnect(const absl::Status& error);

  const Server server_;
  const std::string queue_;
  const FlowContext context_;
  std::unique_ptr<Channel> channel_;
  // The fingerprints of the messages that were acknowledged without a connection.
  std::multiset<std::string> unsent_acks_;
};

}  // namespace waybill::connector::amqp
