// RabbitMQ: a quorum queue with publisher confirms, and direct reply-to on a classic queue.
#include <amqp.h>
#include <amqp_tcp_socket.h>

#include <set>

#include "tests/bench/peers/peer.h"
#include "tests/servers/rabbitmq_server.h"

namespace waybill::peers {
namespace {

constexpr const char* kReplyTo = "amq.rabbitmq.reply-to";
constexpr uint16_t kPrefetch = 1024;

class Rabbit {
 public:
  explicit Rabbit(int port) {
    using test_support::RabbitMqServer;
    Require(amqp_socket_open(amqp_tcp_socket_new(state_), "127.0.0.1", port) == 0, "cannot reach RabbitMQ");
    amqp_login(state_, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, RabbitMqServer::kUser,
               RabbitMqServer::kPassword);
    Require(amqp_channel_open(state_, 1) != nullptr, "cannot open a channel");
  }

  amqp_connection_state_t state() const { return state_; }
  bool has_more() const { return amqp_data_in_buffer(state_) != 0 || amqp_frames_enqueued(state_) != 0; }

  void Consume(const char* queue, bool acknowledges) const {
    amqp_basic_qos(state_, 1, 0, kPrefetch, 0);
    Require(amqp_basic_consume(state_, 1, amqp_cstring_bytes(queue), amqp_empty_bytes, 0,
                               acknowledges ? 0 : 1, 0, amqp_empty_table) != nullptr,
            "cannot consume");
  }

  void Publish(amqp_bytes_t queue, const amqp_basic_properties_t& properties, std::string_view body) const {
    const amqp_bytes_t bytes{body.size(), const_cast<char*>(body.data())};
    Require(amqp_basic_publish(state_, 1, amqp_empty_bytes, queue, 0, 0, &properties, bytes) == 0,
            "cannot publish");
  }

  // Calls handle(envelope, body) for the next delivery.
  template <typename Handle>
  void Receive(Handle handle) const {
    amqp_maybe_release_buffers(state_);
    amqp_envelope_t envelope{};
    Require(amqp_consume_message(state_, &envelope, nullptr, 0).reply_type == AMQP_RESPONSE_NORMAL,
            "cannot receive");
    const amqp_bytes_t body = envelope.message.body;
    handle(envelope, std::string_view(static_cast<const char*>(body.bytes), body.len));
    amqp_destroy_envelope(&envelope);
  }

 private:
  amqp_connection_state_t state_ = amqp_new_connection();
};

void ServeQuorum(const Workload& workload, const std::function<void()>& ready) {
  const Rabbit rabbit(workload.port);
  rabbit.Consume("quorum", /*acknowledges=*/true);
  ready();
  for (int64_t handled = 1; handled <= workload.calls; ++handled) {
    rabbit.Receive([&](const amqp_envelope_t& envelope, std::string_view /*body*/) {
      if (!rabbit.has_more() || handled % (kPrefetch / 4) == 0)
        amqp_basic_ack(rabbit.state(), 1, envelope.delivery_tag, /*multiple=*/1);
    });
  }
}

void CallQuorum(const Workload& workload, Meter& meter) {
  const Rabbit rabbit(workload.port);
  Require(amqp_confirm_select(rabbit.state(), 1) != nullptr, "cannot ask for confirms");
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG;
  properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  // A tag is its call's number plus 1.
  std::set<uint64_t> open;
  while (!meter.done()) {
    while (meter.may_start()) {
      rabbit.Publish(amqp_cstring_bytes("quorum"), properties, meter.Start());
      open.insert(open.end(), meter.started());
    }
    amqp_maybe_release_buffers(rabbit.state());
    amqp_method_t method{};
    Require(amqp_simple_wait_method(rabbit.state(), 1, AMQP_BASIC_ACK_METHOD, &method) == 0,
            "a confirm is missing");
    const auto& ack = *static_cast<const amqp_basic_ack_t*>(method.decoded);
    auto tag = ack.multiple != 0 ? open.begin() : open.find(ack.delivery_tag);
    for (; tag != open.end() && *tag <= ack.delivery_tag; tag = open.erase(tag))
      meter.Finish(static_cast<int64_t>(*tag) - 1);
  }
}

void ServeReplyTo(const Workload& workload, const std::function<void()>& ready) {
  const Rabbit rabbit(workload.port);
  rabbit.Consume("classic", /*acknowledges=*/false);
  ready();
  for (int64_t handled = 0; handled < workload.calls; ++handled) {
    rabbit.Receive([&](const amqp_envelope_t& envelope, std::string_view body) {
      rabbit.Publish(envelope.message.properties.reply_to, {}, body.substr(0, sizeof(int64_t)));
    });
  }
}

void CallReplyTo(const Workload& workload, Meter& meter) {
  const Rabbit rabbit(workload.port);
  rabbit.Consume(kReplyTo, /*acknowledges=*/false);
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_REPLY_TO_FLAG;
  properties.reply_to = amqp_cstring_bytes(kReplyTo);
  while (!meter.done()) {
    while (meter.may_start()) rabbit.Publish(amqp_cstring_bytes("classic"), properties, meter.Start());
    rabbit.Receive([&](const amqp_envelope_t& /*envelope*/, std::string_view body) {
      meter.Finish(Meter::NumberIn(body));
    });
  }
}

}  // namespace

Peer RabbitQuorum() { return {ServeQuorum, CallQuorum}; }
Peer RabbitReplyTo() { return {ServeReplyTo, CallReplyTo}; }

}  // namespace waybill::peers
