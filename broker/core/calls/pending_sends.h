#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/common/random.h"
#include "broker/core/now.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/topics.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Messages that arise inside the node: what handlers send, results, continuations and fault events. The
// router takes them in the same turn, and so in the same commit, but only after the queue that caused them
// has finished its change.
class PendingSends {
 public:
  struct Send {
    wire::Message envelope;
    // The copies that a router makes of one message share it.
    std::shared_ptr<Payload> payload;
  };

  // Takes the sends. It is scheduled whenever there is one.
  class Consumer : public Task {
   public:
    using Task::Task;
    // Whether another node has asked for no more events like this one.
    virtual bool IsBackedUp(const wire::Message& event) = 0;
  };

  PendingSends(const Settings& settings, const Now& now, Random& random)
      : settings_(settings), now_(now), stream_(random()) {}

  void SetConsumer(Consumer& consumer) { consumer_ = &consumer; }
  bool IsBackedUp(const wire::Message& event) { return consumer_->IsBackedUp(event); }
  // The stream in the ids of the broker's own messages.
  uint64_t stream() const { return stream_; }

  wire::Id NextId() {
    wire::Id id;
    id.set_node(settings_.node);
    id.set_stream(stream_);
    id.set_number(++last_number_);
    return id;
  }

  // A persistent message from the broker itself that follows from `cause`.
  wire::Message Compose(std::string destination, const wire::Message& cause) {
    wire::Message message;
    *message.mutable_id() = NextId();
    message.set_source(wire::kBrokerName);
    message.set_destination(std::move(destination));
    message.set_accepted_at_ms(now_.wall);
    *message.mutable_parent() = cause.id();
    message.set_correlation(cause.correlation().empty() ? wire::IdText(cause.id()) : cause.correlation());
    return message;
  }

  void Add(wire::Message&& message) {
    auto payload = std::make_shared<Payload>(records::TakePayload(message));
    Add(std::move(message), std::move(payload));
  }
  void Add(wire::Message&& envelope, std::shared_ptr<Payload> payload) {
    sends_.push_back({std::move(envelope), std::move(payload)});
    consumer_->Schedule();
  }

  std::optional<Send> Take() {
    if (sends_.empty()) return std::nullopt;
    std::optional<Send> send = std::move(sends_.front());
    sends_.pop_front();
    return send;
  }

 private:
  const Settings& settings_;
  const Now& now_;
  const uint64_t stream_;
  Consumer* consumer_ = nullptr;
  uint64_t last_number_ = 0;
  std::deque<Send> sends_;
};

}  // namespace waybill::core
