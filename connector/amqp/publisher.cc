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
  Publisher(std::unique_ptr<Channel> channel, Target target, Warn warn)
      : channel_(std::move(channel)), target_(std::move(target)), warn_(std::move(warn)) {}

  absl::Status AskForConfirms() {
    last_tag_ = 0;
    amqp_confirm_select(channel_->state(), Channel::kNumber);
    return channel_->CheckReply();
  }

  absl::Status Put(Batch& batch) override {
    absl::Status status = Publish(batch);
    if (!absl::IsInvalidArgument(status)) return status;
    // RabbitMQ has closed the channel over one of them. Only sending them one by one tells which.
    status = Restart();
    for (size_t i = 0; i < batch.size() && status.ok(); ++i) status = PublishAlone(batch[i]);
    return status;
  }

  absl::Status Idle() override { return Listen(absl::ZeroDuration()); }

 private:
  absl::Status Restart() {
    const absl::Status reopened = channel_->Reopen();
    return reopened.ok() ? AskForConfirms() : reopened;
  }

  absl::Status PublishAlone(Parcel& parcel) {
    absl::Status status = Publish({&parcel, 1});
    if (!absl::IsInvalidArgument(status)) return status;
    parcel.Decide(Fate::kRefused, std::move(status));
    return Restart();
  }

  absl::Status Publish(std::span<Parcel> parcels) {
    unconfirmed_.clear();
    for (Parcel& parcel : parcels) {
      if (!parcel.open()) continue;
      if (absl::Status sent = Send(parcel); !sent.ok()) return sent;
    }
    // A deadline would only send copies after messages that an alarm holds up. Heartbeats notice a dead
    // server.
    absl::Status status;
    while (status.ok() && !unconfirmed_.empty()) status = Listen(absl::Seconds(1));
    return status;
  }

  absl::Status Send(Parcel& parcel) {
    if (absl::Status fits = CheckFits(parcel); !fits.ok()) {
      parcel.Decide(Fate::kRefused, std::move(fits));
      return absl::OkStatus();
    }
    unconfirmed_[++last_tag_] = &parcel;
    return channel_->Check(amqp_basic_publish(channel_->state(), Channel::kNumber, Bytes(target_.exchange),
                                              Bytes(target_.routing_key), /*mandatory=*/1, /*immediate=*/0,
                                              Properties(parcel).get(), Bytes(parcel.payload)));
  }

  absl::Status Listen(absl::Duration patience) {
    const absl::StatusOr<std::optional<amqp_method_t>> next = channel_->Next(patience);
    if (!next.ok() || !next->has_value()) return next.status();
    const auto [id, decoded] = **next;
    if (id == AMQP_BASIC_RETURN_METHOD) return OnReturn();
    if (id == AMQP_BASIC_ACK_METHOD) {
      const auto& ack = *static_cast<const amqp_basic_ack_t*>(decoded);
      OnConfirm(ack.delivery_tag, ack.multiple != 0, Fate::kDelivered, absl::OkStatus());
    } else if (id == AMQP_BASIC_NACK_METHOD) {
      const auto& nack = *static_cast<const amqp_basic_nack_t*>(decoded);
      OnConfirm(nack.delivery_tag, nack.multiple != 0, Fate::kDeferred,
                absl::UnavailableError("RabbitMQ did not take a message; its queue may be full"));
    } else if (id == AMQP_CONNECTION_BLOCKED_METHOD && warn_) {
      warn_("RabbitMQ takes nothing now: " +
            Text(static_cast<const amqp_connection_blocked_t*>(decoded)->reason));
    }
    return absl::OkStatus();
  }

  void OnConfirm(uint64_t tag, bool with_earlier, Fate fate, const absl::Status& why) {
    const auto first = with_earlier ? unconfirmed_.begin() : unconfirmed_.lower_bound(tag);
    const auto end = unconfirmed_.upper_bound(tag);
    for (auto entry = first; entry != end; ++entry) {
      // A returned message is confirmed too.
      if (entry->second->open()) entry->second->Decide(fate, why);
    }
    unconfirmed_.erase(first, end);
  }

  // A return comes before its message's confirmation and has no tag, so it is known by its content.
  absl::Status OnReturn() {
    const absl::StatusOr<Parcel> returned = channel_->ReadContent();
    if (!returned.ok()) return returned.status();
    const auto entry = std::ranges::find_if(unconfirmed_, [&](const auto& sent) {
      return sent.second->open() && sent.second->id == returned->id &&
             sent.second->payload == returned->payload;
    });
    if (entry == unconfirmed_.end()) return absl::UnavailableError("RabbitMQ returned an unknown message");
    // Without an exchange the queue itself has gone, which is no fault of the message.
    entry->second->Decide(target_.exchange.empty() ? Fate::kDeferred : Fate::kRefused, Unroutable());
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
  const Warn warn_;
  uint64_t last_tag_ = 0;
  std::map<uint64_t, Parcel*> unconfirmed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> OpenPublisher(const Server& server, const Target& target, Warn warn) {
  absl::StatusOr<std::unique_ptr<Channel>> channel = Channel::Open(server);
  if (!channel.ok()) return channel.status();
  absl::Status status = target.exchange.empty()
                            ? (*channel)->RequireQueue(target.routing_key, server.create_queues)
                            : (*channel)->RequireExchange(target.exchange);
  auto publisher = std::make_unique<Publisher>(*std::move(channel), target, std::move(warn));
  if (status.ok()) status = publisher->AskForConfirms();
  if (!status.ok()) return status;
  return publisher;
}

}  // namespace waybill::connector::amqp
