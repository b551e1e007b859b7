#pragma once

#include <amqp.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "connector/amqp/server.h"
#include "connector/parcel.h"

namespace waybill::connector::amqp {

// A connection to RabbitMQ with its one channel, for one thread. Heartbeats flow only during its calls.
//
// When the server closes the channel, the error is NOT_FOUND for a missing queue or exchange, and
// INVALID_ARGUMENT for something that it was sent; Reopen() then gives a new one. All else is UNAVAILABLE.
class Channel {
 public:
  static constexpr amqp_channel_t kNumber = 1;

  static absl::StatusOr<std::unique_ptr<Channel>> Open(const Server& server);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  absl::Status Reopen();
  // Each fails if it is missing, though a queue may be declared instead.
  absl::Status RequireQueue(const std::string& name, bool create);
  absl::Status RequireExchange(const std::string& name);

  // What the server says next, valid until the next call. Nothing if it is silent for so long.
  absl::StatusOr<std::optional<amqp_method_t>> Next(absl::Duration patience);
  // The message that follows a delivery or a return.
  absl::StatusOr<Parcel> ReadContent();

  // For calls to rabbitmq-c, whose outcome one of the next two then reads.
  amqp_connection_state_t state() const { return state_; }
  absl::Status Check(int code);
  absl::Status CheckReply() { return Check(amqp_get_rpc_reply(state_)); }

 private:
  explicit Channel(const Server& server);

  absl::Status Dial(const Server& server);
  absl::Status LogIn(const Server& server);
  absl::Status Check(const amqp_rpc_reply_t& reply);
  absl::Status OnClose(const amqp_method_t& close);
  absl::Status Failure(absl::StatusCode code, const std::string& what) const;

  const std::string address_;
  amqp_connection_state_t state_;
  // Whether a goodbye would be heard.
  bool connected_ = false;
  bool open_ = false;
};

}  // namespace waybill::connector::amqp
