#pragma once

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "broker/core/commons.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/topics.h"

namespace waybill::core {

// Messages that arise inside the node. They are posted in the same turn, and so in the same commit, but
// only after the queue that gave rise to them has finished its change.
class Mailbag final : public Task {
 public:
  using Post = std::function<void(wire::Message&&)>;

  Mailbag(Commons& commons, Post post) : Task(commons.agenda), commons_(commons), post_(std::move(post)) {}

  // A persistent message from the broker itself that follows from `cause`.
  wire::Message Compose(std::string destination, const wire::Message& cause) {
    wire::Message message;
    message.mutable_id()->set_node(commons_.settings.node);
    message.mutable_id()->set_stream(stream_);
    message.mutable_id()->set_number(++last_number_);
    message.set_source(wire::kBrokerName);
    message.set_destination(std::move(destination));
    message.set_accepted_at_ms(commons_.now.wall);
    *message.mutable_parent() = cause.id();
    message.set_correlation(cause.correlation().empty() ? wire::IdText(cause.id()) : cause.correlation());
    return message;
  }

  void Add(wire::Message&& message) {
    messages_.push_back(std::move(message));
    Stir();
  }

 private:
  void Step(Wake& /*wake*/) override {
    for (; !messages_.empty(); messages_.pop_front()) post_(std::move(messages_.front()));
  }

  Commons& commons_;
  const Post post_;
  const uint64_t stream_ = commons_.random();
  uint64_t last_number_ = 0;
  std::deque<wire::Message> messages_;
};

}  // namespace waybill::core
