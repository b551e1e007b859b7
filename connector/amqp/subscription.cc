#include "connector/amqp/subscription.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "connector/amqp/digest.h"
#include "rpc/wire/names.h"

namespace waybill::connector::amqp {
namespace {

// Half of RabbitMQ 4's default delivery limit.
constexpr int64_t kDeliveryCountToWarnOf = 10;

// Equal for two messages that no sink can tell apart.
std::string FingerprintOf(const Delivery& delivery) {
  const Message message = MessageOf(*delivery.content);
  std::string parts;
  for (const std::string* part : {&message.id, &message.method, &message.topic, &message.key,
                                  &message.correlation_id, &message.content_type, &message.payload}) {
    parts += Sha256(*part);
  }
  for (const auto& [name, value] : message.headers) absl::StrAppend(&parts, Sha256(name), Sha256(value));
  return Sha256(parts);
}

}  // namespace

Subscription::Subscription(Server server, std::string queue, FlowContext context)
    : server_(std::move(server)), queue_(std::move(queue)), context_(std::move(context)) {}

absl::Status Subscription::Connect() {
  absl::StatusOr<std::unique_ptr<Channel>> channel = Channel::Open(server_, context_.abort);
  if (!channel.ok()) return channel.status();
  absl::Status status = (*channel)->RequireQueue(queue_, server_.create_queues);
  if (status.ok()) status = (*channel)->Consume(queue_, server_.prefetch);
  if (status.ok()) channel_ = *std::move(channel);
  return status;
}

std::optional<Delivery> Subscription::Receive(absl::Duration timeout) {
  absl::StatusOr<std::optional<Delivery>> delivery = ReadDelivery(timeout);
  if (delivery.ok()) return *std::move(delivery);
  Disconnect(delivery.status());
  return std::nullopt;
}

absl::StatusOr<std::optional<Delivery>> Subscription::ReadDelivery(absl::Duration timeout) {
  while (connected()) {
    const absl::StatusOr<std::optional<amqp_method_t>> next = channel_->Next(timeout);
    if (!next.ok()) return next.status();
    if (!next->has_value()) break;
    const auto [id, decoded] = **next;
    if (id == AMQP_BASIC_CANCEL_METHOD)
      return absl::UnavailableError("RabbitMQ has cancelled the consumer of " + wire::Quoted(queue_));
    if (id != AMQP_BASIC_DELIVER_METHOD) continue;
    const amqp_basic_deliver_t method = *static_cast<const amqp_basic_deliver_t*>(decoded);
    absl::StatusOr<Content> content = channel_->ReadContent();
    if (!content.ok()) return content.status();
    Delivery delivery{.tag = method.delivery_tag, .content = *std::move(content)};
    if (DeliveryCountOf(*delivery.content) >= kDeliveryCountToWarnOf) {
      context_.warn_once(absl::StrCat("RabbitMQ has delivered a message ", kDeliveryCountToWarnOf,
                                      " times or more, and drops it at the queue's delivery limit"));
    }
    if (!WasAcknowledged(delivery, method.redelivered != 0)) return delivery;
    Acknowledge(delivery);
  }
  return std::nullopt;
}

// RabbitMQ delivers the messages that it has put back before any new one.
bool Subscription::WasAcknowledged(const Delivery& delivery, bool redelivered) {
  if (!redelivered) unsent_acks_.clear();
  return !unsent_acks_.empty() && !unsent_acks_.extract(FingerprintOf(delivery)).empty();
}

void Subscription::Acknowledge(const Delivery& delivery) { SendAck({&delivery, 1}, /*multiple=*/false); }

void Subscription::AcknowledgeOldest(std::span<const Delivery> deliveries) {
  if (!deliveries.empty()) SendAck(deliveries, /*multiple=*/true);
}

void Subscription::SendAck(std::span<const Delivery> deliveries, bool multiple) {
  if (connected()) {
    const absl::Status sent = channel_->Acknowledge(deliveries.back().tag, multiple);
    if (sent.ok()) return;
    Disconnect(sent);
  }
  for (const Delivery& delivery : deliveries) unsent_acks_.insert(FingerprintOf(delivery));
}

void Subscription::Disconnect(const absl::Status& error) {
  channel_.reset();
  context_.report_wait(std::string(error.message()));
}

}  // namespace waybill::connector::amqp
