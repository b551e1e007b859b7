#pragma once

#include <amqp.h>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "connector/amqp/content.h"
#include "connector/amqp/server.h"

namespace waybill::connector::amqp {

// A connection to RabbitMQ with its one channel, for one thread. Heartbeats flow only during its calls.
//
// When the server closes the channel, the error is NOT_FOUND for a missing queue or exchange, and
// INVALID_ARGUMENT for something that it was sent; Reopen() then gives a new one. All else is UNAVAILABLE.
class Channel {
 public:
  static constexpr amqp_channel_t kNumber = 1;

  // Once `abort` is requested, from any thread, the connection is cut and the call under way fails.
  static absl::StatusOr<std::unique_ptr<Channel>> Open(const Server& server,
                                                       const std::stop_token& abort = {});
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  absl::Status Reopen();
  // Each fails if it is missing, though a queue may be declared instead.
  absl::Status RequireQueue(const std::string& name, bool create);
  absl::Status RequireExchange(const std::string& name);

  // A channel that consumes must not publish.
  absl::Status Consume(const std::string& queue, uint16_t prefetch);
  absl::Status Acknowledge(uint64_t tag, bool multiple);

  absl::Status EnableConfirms();
  // AMQP sends a message's properties in one frame, of at most the frame_max agreed with the server.
  bool FitsInFrame(const amqp_basic_properties_t& properties);
  // The server returns the message if it reaches no queue.
  absl::Status Publish(const Target& target, const amqp_basic_properties_t& properties, amqp_bytes_t body);

  // The server's next method, valid until the next call. Nothing if none comes in time.
  absl::StatusOr<std::optional<amqp_method_t>> Next(absl::Duration timeout);
  // The message that follows a delivery or a return.
  absl::StatusOr<Content> ReadContent();

  // For calls to rabbitmq-c, whose outcome one of the next two then reads.
  amqp_connection_state_t state() const { return state_; }
  absl::Status Check(int code);
  absl::Status CheckReply() { return Check(amqp_get_rpc_reply(state_)); }

 private:
  explicit Channel(const Server& server);

  absl::Status Connect(const Server& server);
  absl::Status CutOn(const std::stop_token& abort);
  absl::Status LogIn(const Server& server);
  absl::Status Check(const amqp_rpc_reply_t& reply);
  absl::Status OnClose(const amqp_method_t& close);
  absl::Status Failure(absl::StatusCode code, const std::string& what) const;

  const std::string address_;
  amqp_connection_state_t state_;
  std::string frame_buffer_;
  // Whether the connection and the channel still need their closing handshakes.
  bool connected_ = false;
  bool open_ = false;
  // A duplicate of the socket, since rabbitmq-c closes its own descriptor after an error.
  int socket_ = -1;
  std::optional<std::stop_callback<std::function<void()>>> on_abort_;
};

}  // namespace waybill::connector::amqp
