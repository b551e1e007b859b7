#include "connector/amqp/publisher.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connector/amqp/channel.h"
#include "connector/amqp/content.h"
#include "rpc/wire/names.h"

namespace waybill::connector::amqp {
namespace {

class Publisher final : public Sink {
 public:
  Publisher(std::unique_ptr<Channel> channel, Target target, FlowContext context)
      : channel_(std::move(channel)), target_(std::move(target)), context_(std::move(context)) {}

  absl::Status EnableConfirms() {
    last_tag_ = 0;
    return channel_->EnableConfirms();
  }

  absl::Status Put(Batch& batch) override {
    absl::Status status = Publish(batch);
    if (!absl::IsInvalidArgument(status)) return status;
    // RabbitMQ has closed the channel over one of them. Only sending them one by one tells which.
    status = Restart();
    for (size_t i = 0; i < batch.size() && status.ok(); ++i) status = PublishAlone(batch[i]);
    return status;
  }

  absl::Status Idle() override { return ReadReply(absl::ZeroDuration()); }

 private:
  absl::Status Restart() {
    const absl::Status reopened = channel_->Reopen();
    return reopened.ok() ? EnableConfirms() : reopened;
  }

  absl::Status PublishAlone(Message& message) {
    absl::Status status = Publish({&message, 1});
    if (!absl::IsInvalidArgument(status)) return status;
    message.SetDisposition(Disposition::kRefused, std::move(status));
    return Restart();
  }

  absl::Status Publish(std::span<Message> messages) {
    unconfirmed_.clear();
    for (Message& message : messages) {
      if (!message.pending()) continue;
      if (absl::Status sent = Send(message); !sent.ok()) return sent;
    }
    // There is no timeout: during an alarm, sending again would only add duplicates. Heartbeats detect a dead
    // server.
    absl::Status status;
    while (status.ok() && !unconfirmed_.empty()) status = ReadReply(absl::Seconds(1));
    return status;
  }

  absl::Status Send(Message& message) {
    const Properties properties(message);
    absl::Status fits = CheckPropertyLengths(message);
    if (fits.ok() && !channel_->FitsInFrame(properties.get()))
      fits = absl::InvalidArgumentError("its headers are too large for RabbitMQ's frame_max");
    if (!fits.ok()) {
      message.SetDisposition(Disposition::kRefused, std::move(fits));
      return absl::OkStatus();
    }
    unconfirmed_[++last_tag_] = &message;
    return channel_->Publish(target_, properties.get(), Bytes(message.payload));
  }

  absl::Status ReadReply(absl::Duration timeout) {
    const absl::StatusOr<std::optional<amqp_method_t>> next = channel_->Next(timeout);
    if (!next.ok() || !next->has_value()) return next.status();
    const auto [id, decoded] = **next;
    if (id == AMQP_BASIC_RETURN_METHOD) return OnReturn();
    if (id == AMQP_BASIC_ACK_METHOD) {
      const auto& ack = *static_cast<const amqp_basic_ack_t*>(decoded);
      OnConfirm(ack.delivery_tag, ack.multiple != 0, Disposition::kDelivered, absl::OkStatus());
    } else if (id == AMQP_BASIC_NACK_METHOD) {
      const auto& nack = *static_cast<const amqp_basic_nack_t*>(decoded);
      OnConfirm(nack.delivery_tag, nack.multiple != 0, Disposition::kDeferred,
                absl::UnavailableError("RabbitMQ did not take a message; its queue may be full"));
    } else if (id == AMQP_CONNECTION_BLOCKED_METHOD) {
      context_.report_wait("RabbitMQ takes nothing now: " +
                           Text(static_cast<const amqp_connection_blocked_t*>(decoded)->reason));
    }
    return absl::OkStatus();
  }

  void OnConfirm(uint64_t tag, bool multiple, Disposition disposition, const absl::Status& why) {
    const auto first = multiple ? unconfirmed_.begin() : unconfirmed_.lower_bound(tag);
    const auto end = unconfirmed_.upper_bound(tag);
    for (auto entry = first; entry != end; ++entry) {
      // A returned message is confirmed too.
      if (entry->second->pending()) entry->second->SetDisposition(disposition, why);
    }
    unconfirmed_.erase(first, end);
  }

  // A return comes before its message's confirmation and has no tag, so it is known by its content.
  absl::Status OnReturn() {
    const absl::StatusOr<Content> content = channel_->ReadContent();
    if (!content.ok()) return content.status();
    const Message returned = MessageOf(**content);
    const auto entry = std::ranges::find_if(unconfirmed_, [&](const auto& sent) {
      return sent.second->pending() && sent.second->id == returned.id &&
             sent.second->payload == returned.payload;
    });
    if (entry == unconfirmed_.end()) return absl::UnavailableError("RabbitMQ returned an unknown message");
    // Without an exchange the queue itself has gone, which is no fault of the message.
    entry->second->SetDisposition(target_.exchange.empty() ? Disposition::kDeferred : Disposition::kRefused,
                                  Unroutable());
    return absl::OkStatus();
  }

  absl::Status Unroutable() const {
    if (target_.exchange.empty())
      return absl::NotFoundError("unroutable: there is no queue " + wire::Quoted(target_.routing_key));
    return absl::NotFoundError(absl::StrCat("unroutable: the exchange ", wire::Quoted(target_.exchange),
                                            " has no queue for ", wire::Quoted(target_.routing_key)));
  }

  const std::unique_ptr<Channel> channel_;
  const Target target_;
  const FlowContext context_;
  uint64_t last_tag_ = 0;
  std::map<uint64_t, Message*> unconfirmed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> OpenPublisher(const Server& server, const Target& target,
                                                    const FlowContext& context) {
  absl::StatusOr<std::unique_ptr<Channel>> channel = Channel::Open(server, context.abort);
  if (!channel.ok()) return channel.status();
  absl::Status status = target.exchange.empty()
                            ? (*channel)->RequireQueue(target.routing_key, server.create_queues)
                            : (*channel)->RequireExchange(target.exchange);
  auto publisher = std::make_unique<Publisher>(*std::move(channel), target, context);
  if (status.ok()) status = publisher->EnableConfirms();
  if (!status.ok()) return status;
  return publisher;
}

}  // namespace waybill::connector::amqp
