#include "connector/amqp/consumer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "connector/amqp/channel.h"
#include "connector/amqp/content.h"
#include "connector/amqp/publisher.h"
#include "rpc/wire/names.h"

namespace waybill::connector::amqp {
namespace {

// How long a batch waits for one more message.
constexpr absl::Duration kDeliveryGap = absl::Milliseconds(1);
constexpr size_t kMaxReasonBytes = 1024;

bool IsDone(const Parcel& parcel) { return parcel.fate != Fate::kOpen && parcel.fate != Fate::kDeferred; }

class Consumer final : public Source {
 public:
  Consumer(std::unique_ptr<Channel> channel, Server server, std::string queue)
      : channel_(std::move(channel)), server_(std::move(server)), queue_(std::move(queue)) {}

  absl::Status Start() {
    if (absl::Status exists = channel_->RequireQueue(queue_, server_.create_queues); !exists.ok())
      return exists;
    amqp_basic_qos(channel_->state(), Channel::kNumber, 0, server_.prefetch, /*global=*/0);
    if (absl::Status limited = channel_->CheckReply(); !limited.ok()) return limited;
    amqp_basic_consume(channel_->state(), Channel::kNumber, Bytes(queue_), amqp_empty_bytes, /*no_local=*/0,
                       /*no_ack=*/0, /*exclusive=*/0, amqp_empty_table);
    return channel_->CheckReply();
  }

  absl::StatusOr<Batch> Take() override {
    const size_t most =
        server_.prefetch == 0 ? kBatchParcels : std::min<size_t>(server_.prefetch, kBatchParcels);
    Batch batch;
    tags_.clear();
    for (size_t bytes = 0; batch.size() < most && bytes < kBatchBytes;) {
      const absl::StatusOr<std::optional<amqp_method_t>> next =
          channel_->Next(batch.empty() ? kTakePatience : kDeliveryGap);
      if (!next.ok()) return next.status();
      if (!next->has_value()) break;
      const auto [id, decoded] = **next;
      if (id == AMQP_BASIC_CANCEL_METHOD)
        return absl::UnavailableError("the queue " + wire::Quoted(queue_) + " has gone");
      if (id != AMQP_BASIC_DELIVER_METHOD) continue;
      tags_.push_back(static_cast<const amqp_basic_deliver_t*>(decoded)->delivery_tag);
      absl::StatusOr<Parcel> parcel = channel_->ReadContent();
      if (!parcel.ok()) return parcel.status();
      parcel->label = parcel->id.empty() ? "a message" : "message " + wire::Quoted(parcel->id);
      bytes += parcel->payload.size();
      batch.push_back(*std::move(parcel));
    }
    return batch;
  }

  absl::Status Settle(const Batch& batch) override {
    const absl::Status kept = KeepRefused(batch);
    const auto may_go = [&](const Parcel& parcel) {
      return IsDone(parcel) && (kept.ok() || parcel.fate != Fate::kRefused);
    };
    if (std::ranges::all_of(batch, may_go)) return Acknowledge(tags_.back(), /*with_earlier=*/true);
    absl::Status status = kept;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (may_go(batch[i])) status.Update(Acknowledge(tags_[i], /*with_earlier=*/false));
    }
    return status;
  }

 private:
  absl::Status Acknowledge(uint64_t tag, bool with_earlier) {
    return channel_->Check(amqp_basic_ack(channel_->state(), Channel::kNumber, tag, with_earlier));
  }

  // Rejecting them would destroy them, unless the queue happens to have a dead-letter exchange.
  absl::Status KeepRefused(const Batch& batch) const {
    Batch copies;
    for (const Parcel& parcel : batch) {
      if (parcel.fate != Fate::kRefused) continue;
      Parcel& copy = copies.emplace_back(parcel);
      copy.headers["waybill-error"] = std::string(parcel.why.message().substr(0, kMaxReasonBytes));
      copy.Decide(Fate::kOpen);
    }
    if (copies.empty()) return absl::OkStatus();
    Server server = server_;
    server.create_queues = true;
    const auto publisher = OpenPublisher(server, {.routing_key = queue_ + std::string(kRefusedSuffix)});
    if (!publisher.ok()) return publisher.status();
    absl::Status status = (*publisher)->Put(copies);
    for (const Parcel& copy : copies) status.Update(copy.why);
    return status;
  }

  const std::unique_ptr<Channel> channel_;
  const Server server_;
  const std::string queue_;
  // Of the batch last taken.
  std::vector<uint64_t> tags_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> OpenConsumer(const Server& server, const std::string& queue) {
  absl::StatusOr<std::unique_ptr<Channel>> channel = Channel::Open(server);
  if (!channel.ok()) return channel.status();
  auto consumer = std::make_unique<Consumer>(*std::move(channel), server, queue);
  if (absl::Status started = consumer->Start(); !started.ok()) return started;
  return consumer;
}

}  // namespace waybill::connector::amqp
