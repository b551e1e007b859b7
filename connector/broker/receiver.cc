#include "connector/broker/receiver.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "connector/broker/typed_calls.h"
#include "waybill/client.h"

namespace waybill::connector {
namespace {

// After a crash the broker delivers what was held one message at a time, so holding more slows the recovery.
constexpr size_t kMaxHeld = 256;
// How long a batch waits for one more message, and how long it gathers in all.
constexpr absl::Duration kNextMessageWait = absl::Milliseconds(1);
constexpr std::chrono::milliseconds kMaxBatchWait{10};
constexpr absl::Duration kClosingGrace = absl::Seconds(2);

class Receiver final : public Source {
 public:
  Receiver(Client client, std::shared_ptr<view::Schema> schema)
      : client_(std::move(client)), schema_(std::move(schema)) {}

  // It closes before it drops the messages that it holds. Dropping one first would fail its attempt, and
  // cost it its place in the queue.
  ~Receiver() override {
    client_.Close(holds_unsettled_ ? absl::ZeroDuration() : kClosingGrace).IgnoreError();
  }

  absl::StatusOr<Batch> Take() override {
    held_.clear();
    Batch batch;
    auto deadline = std::chrono::steady_clock::time_point::max();
    for (size_t bytes = 0; batch.size() < kMaxHeld && bytes < kBatchBytes;) {
      absl::StatusOr<Received> message = client_.Receive(batch.empty() ? kTakeTimeout : kNextMessageWait);
      if (absl::IsDeadlineExceeded(message.status())) break;
      if (!message.ok()) return message.status();
      bytes += batch.emplace_back(MessageOf(*message)).payload.size();
      held_.push_back(*std::move(message));
      holds_unsettled_ = true;
      const auto now = std::chrono::steady_clock::now();
      deadline = std::min(deadline, now + kMaxBatchWait);
      if (now >= deadline) break;
    }
    return batch;
  }

  absl::Status Settle(const Batch& batch) override {
    holds_unsettled_ = false;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (batch[i].disposition == Disposition::kRefused) {
        held_[i].Reject(Permanent(batch[i].reason));
      } else if (batch[i].disposition == Disposition::kDelivered ||
                 batch[i].disposition == Disposition::kSetAside) {
        held_[i].Acknowledge();
      } else {
        holds_unsettled_ = true;
      }
    }
    return absl::OkStatus();
  }

 private:
  Message MessageOf(const Received& received) const {
    const Context::Envelope& envelope = received.context().envelope();
    const std::string id = envelope.id.ToString();
    const bool typed = !envelope.method.empty();
    std::optional<std::string> json;
    if (typed && schema_) json = RequestAsJson(*schema_, envelope.method, received.payload());
    Message message{.label = "message " + id,
                    .id = id,
                    .sender = envelope.caller.ToString(),
                    .method = envelope.method,
                    .topic = envelope.topic,
                    .key = envelope.key,
                    .correlation_id = envelope.correlation_id,
                    .headers = envelope.headers,
                    .payload = json.value_or(received.payload())};
    if (typed) message.content_type = json ? kJsonType : kProtobufType;
    return message;
  }

  const Client client_;
  const std::shared_ptr<view::Schema> schema_;
  std::vector<Received> held_;
  bool holds_unsettled_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> OpenReceiver(const BrokerAccess& broker,
                                                     const std::string& application) {
  ClientOptions options = broker.client;
  // The worker reconnects, and so the log tells of an outage.
  options.reconnect = false;
  options.prefetch = kMaxHeld;
  // An outage of the sink must not make messages dead letters.
  options.retry = {
      .attempts = RetryPolicy::kUnlimited, .first = absl::Milliseconds(10), .max = absl::Seconds(1)};
  absl::StatusOr<Client> client = Client::Connect(application, options);
  if (!client.ok()) return client.status();
  return std::make_unique<Receiver>(*std::move(client), broker.schema);
}

}  // namespace waybill::connector
