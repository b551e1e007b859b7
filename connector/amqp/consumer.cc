#include "connector/amqp/consumer.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "connector/amqp/refused_queue.h"
#include "connector/amqp/subscription.h"
#include "rpc/wire/names.h"

namespace waybill::connector::amqp {
namespace {

using Clock = std::chrono::steady_clock;

// How long a batch waits for one more message.
constexpr absl::Duration kDeliveryGap = absl::Milliseconds(1);
// Beyond either, it stops reading from RabbitMQ until some messages are settled.
constexpr size_t kMaxHeldBytes = size_t{128} << 20;
constexpr size_t kMaxHeldMessages = size_t{1} << 16;
constexpr absl::Duration kCopyPollInterval = absl::Milliseconds(10);
constexpr std::chrono::seconds kCopyRetryPause{3};
// A copy that takes longer is reported, and at the close it is given up.
constexpr std::chrono::seconds kSlowCopy{3};

class Consumer final : public Source {
 public:
  Consumer(const Server& server, const std::string& queue, const FlowContext& context)
      : server_(server), queue_(queue), context_(context), subscription_(server, queue, context) {}

  ~Consumer() override {
    if (!copy_.valid()) return;
    if (copy_.wait_for(kSlowCopy) != std::future_status::ready) abort_copy_.request_stop();
    FinishCopy();
  }

  absl::Status Connect() { return subscription_.Connect(); }

  absl::StatusOr<Batch> Take() override {
    CopyRefused();
    if (!subscription_.connected() && unsettled_.empty()) {
      if (!refused_.empty()) return absl::UnavailableError("refused messages wait to be copied");
      if (absl::Status connected = Connect(); !connected.ok()) return connected;
    }
    if (unsettled_.empty() && IsFull()) return absl::UnavailableError("refused messages wait to be copied");
    const absl::Duration timeout = copy_.valid() ? kCopyPollInterval : kTakeTimeout;
    ReceiveAvailable(unsettled_.empty() ? timeout : absl::ZeroDuration());
    // The error makes the worker pause before the next attempt to connect.
    if (!subscription_.connected() && unsettled_.empty())
      return absl::UnavailableError("lost the connection to RabbitMQ");
    return OldestBatch();
  }

  absl::Status Settle(const Batch& batch) override {
    std::vector<Delivery> done;
    std::vector<Delivery> waiting;
    for (size_t i = 0; i < unsettled_.size(); ++i) {
      const Disposition disposition = i < batch.size() ? batch[i].disposition : Disposition::kPending;
      if (disposition == Disposition::kRefused) {
        refused_.emplace_back(std::move(unsettled_[i]), batch[i].reason.message());
      } else {
        const bool is_done = disposition == Disposition::kDelivered || disposition == Disposition::kSetAside;
        (is_done ? done : waiting).push_back(std::move(unsettled_[i]));
      }
    }
    unsettled_ = std::move(waiting);
    Acknowledge(done, /*are_oldest=*/refused_.empty() && done.size() == batch.size());
    CopyRefused();
    return absl::OkStatus();
  }

  bool StaysOpen() const override { return true; }

  void KeepAlive() override {
    ReceiveAvailable(absl::ZeroDuration());
    CopyRefused();
  }

 private:
  bool IsFull() const {
    return held_bytes_ >= kMaxHeldBytes || unsettled_.size() + refused_.size() >= kMaxHeldMessages;
  }

  // Reads all that RabbitMQ has sent, since it gives up a client that leaves data unread.
  void ReceiveAvailable(absl::Duration timeout) {
    while (!IsFull()) {
      std::optional<Delivery> delivery = subscription_.Receive(timeout);
      if (!delivery) return;
      held_bytes_ += delivery->content->body.len;
      unsettled_.push_back(*std::move(delivery));
      const bool expects_more = server_.prefetch == 0 || unsettled_.size() < server_.prefetch;
      timeout = expects_more && unsettled_.size() < kBatchMessages ? kDeliveryGap : absl::ZeroDuration();
    }
  }

  Batch OldestBatch() const {
    Batch batch;
    const size_t count = std::min(unsettled_.size(), kBatchMessages);
    for (size_t bytes = 0; batch.size() < count && bytes < kBatchBytes;) {
      Message message = MessageOf(*unsettled_[batch.size()].content);
      message.label = message.id.empty() ? "a message" : "message " + wire::Quoted(message.id);
      bytes += message.payload.size();
      batch.push_back(std::move(message));
    }
    return batch;
  }

  void Acknowledge(const std::vector<Delivery>& deliveries, bool are_oldest) {
    if (are_oldest) subscription_.AcknowledgeOldest(deliveries);
    for (const Delivery& delivery : deliveries) {
      if (!are_oldest) subscription_.Acknowledge(delivery);
      held_bytes_ -= delivery.content->body.len;
    }
  }

  // The copies are made on another thread. An alarm of RabbitMQ blocks every publisher, and consuming the
  // good messages may be what ends it.
  void CopyRefused() {
    if (copy_.valid() && copy_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) FinishCopy();
    if (copy_.valid()) {
      if (Clock::now() - copy_started_ > kSlowCopy) ReportCopyWait("RabbitMQ has not confirmed them yet");
    } else if (!refused_.empty() && Clock::now() >= next_copy_) {
      StartCopy();
    }
  }

  void StartCopy() {
    std::vector<Refusal> refusals;
    refusals.reserve(refused_.size());
    for (const auto& [delivery, reason] : refused_) refusals.push_back({delivery.content, reason});
    copy_started_ = Clock::now();
    copy_ = std::async(std::launch::async, CopyToRefusedQueue, server_, queue_, std::move(refusals),
                       abort_copy_.get_token());
  }

  void FinishCopy() {
    const CopyResult result = copy_.get();
    for (const std::string& warning : result.warnings) context_.warn_once(warning);
    std::vector<Delivery> copied;
    copied.reserve(result.copied);
    for (size_t i = 0; i < result.copied; ++i) copied.push_back(std::move(refused_[i].first));
    refused_.erase(refused_.begin(), refused_.begin() + std::ssize(copied));
    Acknowledge(copied, /*are_oldest=*/false);
    if (result.status.ok()) return;
    next_copy_ = Clock::now() + kCopyRetryPause;
    ReportCopyWait(std::string(result.status.message()));
  }

  void ReportCopyWait(const std::string& reason) const {
    context_.report_wait(absl::StrCat("refused messages wait for the queue ",
                                      wire::Quoted(RefusedQueueName(queue_)), ": ", reason));
  }

  const Server server_;
  const std::string queue_;
  const FlowContext context_;
  Subscription subscription_;
  // Oldest first. The current batch is at the front.
  std::vector<Delivery> unsettled_;
  // Each with its reason. They are acknowledged once they have been copied.
  std::vector<std::pair<Delivery, std::string>> refused_;
  // Of the bodies in those two.
  size_t held_bytes_ = 0;
  std::stop_source abort_copy_;
  // Valid while the start of `refused_` is being copied.
  std::future<CopyResult> copy_;
  Clock::time_point copy_started_;
  Clock::time_point next_copy_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> OpenConsumer(const Server& server, const std::string& queue,
                                                     const FlowContext& context) {
  auto consumer = std::make_unique<Consumer>(server, queue, context);
  if (absl::Status connected = consumer->Connect(); !connected.ok()) return connected;
  return consumer;
}

}  // namespace waybill::connector::amqp
