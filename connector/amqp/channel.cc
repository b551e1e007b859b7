#include "connector/amqp/channel.h"

#include <amqp_tcp_socket.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "connector/amqp/tls.h"

namespace waybill::connector::amqp {
namespace {

using enum absl::StatusCode;

constexpr int kHeartbeatSeconds = 15;
constexpr absl::Duration kRpcTimeout = absl::Seconds(15);
// A content header frame's own bytes, beside the properties.
constexpr size_t kHeaderFrameOverhead = 20;
constexpr int kMaxReceivedFrameBytes = 1 << 20;

amqp_table_entry_t Capability(const char* name) {
  return {.key = amqp_cstring_bytes(name),
          .value = {.kind = AMQP_FIELD_KIND_BOOLEAN, .value = {.boolean = 1}}};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open(const Server& server, const std::stop_token& abort) {
  std::unique_ptr<Channel> channel(new Channel(server));
  absl::Status status = channel->Connect(server);
  if (status.ok()) status = channel->CutOn(abort);
  if (status.ok()) status = channel->LogIn(server);
  if (status.ok()) status = channel->Reopen();
  if (!status.ok()) return status;
  return channel;
}

Channel::Channel(const Server& server)
    : address_(absl::StrCat(server.host, ":", server.port)), state_(amqp_new_connection()) {}

Channel::~Channel() {
  // The channel's close is answered only after the acknowledgements before it have counted.
  if (connected_ && open_) Check(amqp_channel_close(state_, kNumber, AMQP_REPLY_SUCCESS)).IgnoreError();
  if (connected_) amqp_connection_close(state_, AMQP_REPLY_SUCCESS);
  on_abort_.reset();
  if (socket_ >= 0) close(socket_);
  amqp_destroy_connection(state_);
}

absl::Status Channel::Connect(const Server& server) {
  const absl::StatusOr<amqp_socket_t*> socket =
      server.tls ? NewTlsSocket(state_, server) : amqp_tcp_socket_new(state_);
  if (!socket.ok()) return Failure(kUnavailable, std::string(socket.status().message()));
  timeval timeout = absl::ToTimeval(kRpcTimeout);
  amqp_set_rpc_timeout(state_, &timeout);
  const int code = amqp_socket_open_noblock(*socket, server.host.c_str(), server.port, &timeout);
  if (code == AMQP_STATUS_OK) return absl::OkStatus();
  if (code != AMQP_STATUS_SSL_PEER_VERIFY_FAILED)
    return Failure(kUnavailable, absl::StrCat("cannot connect: ", amqp_error_string2(code)));
  return Failure(kUnavailable,
                 "its certificate is not trusted: it must be valid now, name this host, and be signed by the "
                 "configured authority");
}

absl::Status Channel::CutOn(const std::stop_token& abort) {
  socket_ = dup(amqp_get_sockfd(state_));
  if (socket_ < 0) return absl::ErrnoToStatus(errno, "cannot duplicate the socket to RabbitMQ");
  on_abort_.emplace(abort, [socket = socket_] { shutdown(socket, SHUT_RDWR); });
  return absl::OkStatus();
}

absl::Status Channel::LogIn(const Server& server) {
  // Without these capabilities the server reports neither a deleted queue nor an alarm.
  std::array wanted{Capability("consumer_cancel_notify"), Capability("connection.blocked")};
  amqp_table_entry_t capabilities{
      .key = amqp_cstring_bytes("capabilities"),
      .value = {.kind = AMQP_FIELD_KIND_TABLE, .value = {.table = {wanted.size(), wanted.data()}}}};
  const amqp_table_t properties{1, &capabilities};
  absl::Status status = Check(amqp_login_with_properties(
      state_, server.virtual_host.c_str(), kNumber, AMQP_DEFAULT_FRAME_SIZE, kHeartbeatSeconds, &properties,
      AMQP_SASL_METHOD_PLAIN, server.user.c_str(), server.password.c_str()));
  connected_ = status.ok();
  return status;
}

absl::Status Channel::Reopen() {
  amqp_channel_open(state_, kNumber);
  absl::Status status = CheckReply();
  open_ = status.ok();
  return status;
}

absl::Status Channel::RequireQueue(const std::string& name, bool create) {
  const auto declare = [&](bool passive) {
    amqp_queue_declare(state_, kNumber, Bytes(name), passive, /*durable=*/1, /*exclusive=*/0,
                       /*auto_delete=*/0, amqp_empty_table);
    return CheckReply();
  };
  // Declaring a queue that exists fails if it has other arguments, as a quorum queue does.
  absl::Status status = declare(/*passive=*/true);
  if (!create || !absl::IsNotFound(status)) return status;
  status = Reopen();
  return status.ok() ? declare(/*passive=*/false) : status;
}

absl::Status Channel::RequireExchange(const std::string& name) {
  amqp_exchange_declare(state_, kNumber, Bytes(name), amqp_cstring_bytes("direct"), /*passive=*/1, 0, 0, 0,
                        amqp_empty_table);
  return CheckReply();
}

absl::Status Channel::Consume(const std::string& queue, uint16_t prefetch) {
  amqp_basic_qos(state_, kNumber, 0, prefetch, /*global=*/0);
  absl::Status status = CheckReply();
  // RabbitMQ adds headers of its own, and so can send properties that exceed frame_max. rabbitmq-c would end
  // the connection over such a frame, at every delivery of it.
  if (status.ok()) {
    status = Check(amqp_tune_connection(state_, amqp_get_channel_max(state_), kMaxReceivedFrameBytes,
                                        amqp_get_heartbeat(state_)));
  }
  if (!status.ok()) return status;
  amqp_basic_consume(state_, kNumber, Bytes(queue), amqp_empty_bytes, /*no_local=*/0, /*no_ack=*/0,
                     /*exclusive=*/0, amqp_empty_table);
  return CheckReply();
}

absl::Status Channel::Acknowledge(uint64_t tag, bool multiple) {
  return Check(amqp_basic_ack(state_, kNumber, tag, multiple));
}

absl::Status Channel::EnableConfirms() {
  amqp_confirm_select(state_, kNumber);
  return CheckReply();
}

bool Channel::FitsInFrame(const amqp_basic_properties_t& properties) {
  frame_buffer_.resize(amqp_get_frame_max(state_) - kHeaderFrameOverhead);
  return amqp_encode_properties(AMQP_BASIC_CLASS, const_cast<amqp_basic_properties_t*>(&properties),
                                {frame_buffer_.size(), frame_buffer_.data()}) >= 0;
}

absl::Status Channel::Publish(const Target& target, const amqp_basic_properties_t& properties,
                              amqp_bytes_t body) {
  return Check(amqp_basic_publish(state_, kNumber, Bytes(target.exchange), Bytes(target.routing_key),
                                  /*mandatory=*/1, /*immediate=*/0, &properties, body));
}

absl::StatusOr<std::optional<amqp_method_t>> Channel::Next(absl::Duration timeout) {
  amqp_maybe_release_buffers(state_);
  timeval limit = absl::ToTimeval(timeout);
  amqp_frame_t frame{};
  const int code = amqp_simple_wait_frame_noblock(state_, &frame, &limit);
  if (code == AMQP_STATUS_TIMEOUT) return std::nullopt;
  if (code != AMQP_STATUS_OK) return Check(code);
  if (frame.frame_type != AMQP_FRAME_METHOD) return Check(AMQP_STATUS_BAD_AMQP_DATA);
  const amqp_method_t& method = frame.payload.method;
  if (method.id == AMQP_CHANNEL_CLOSE_METHOD || method.id == AMQP_CONNECTION_CLOSE_METHOD)
    return OnClose(method);
  return method;
}

absl::StatusOr<Content> Channel::ReadContent() {
  auto content = std::make_unique<amqp_message_t>();
  if (absl::Status read = Check(amqp_read_message(state_, kNumber, content.get(), 0)); !read.ok())
    return read;
  return Content(content.release(), [](amqp_message_t* message) {
    amqp_destroy_message(message);
    delete message;
  });
}

absl::Status Channel::Check(int code) {
  if (code == AMQP_STATUS_OK) return absl::OkStatus();
  connected_ = false;
  return Failure(kUnavailable, amqp_error_string2(code));
}

absl::Status Channel::Check(const amqp_rpc_reply_t& reply) {
  if (reply.reply_type == AMQP_RESPONSE_NORMAL) return absl::OkStatus();
  if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) return OnClose(reply.reply);
  return Check(reply.library_error == AMQP_STATUS_OK ? AMQP_STATUS_UNEXPECTED_STATE : reply.library_error);
}

absl::Status Channel::OnClose(const amqp_method_t& close) {
  if (close.id == AMQP_CONNECTION_CLOSE_METHOD) {
    connected_ = false;
    return Failure(kUnavailable,
                   Text(static_cast<const amqp_connection_close_t*>(close.decoded)->reply_text));
  }
  if (close.id != AMQP_CHANNEL_CLOSE_METHOD) return Check(AMQP_STATUS_WRONG_METHOD);
  const auto& why = *static_cast<const amqp_channel_close_t*>(close.decoded);
  absl::StatusCode code = why.reply_code == AMQP_NOT_FOUND ? kNotFound : kUnavailable;
  if (why.reply_code == AMQP_PRECONDITION_FAILED) code = kInvalidArgument;
  absl::Status status = Failure(code, Text(why.reply_text));
  open_ = false;
  amqp_channel_close_ok_t answer{};
  Check(amqp_send_method(state_, kNumber, AMQP_CHANNEL_CLOSE_OK_METHOD, &answer)).IgnoreError();
  return status;
}

absl::Status Channel::Failure(absl::StatusCode code, const std::string& what) const {
  return {code, absl::StrCat("RabbitMQ at ", address_, ": ", what)};
}

}  // namespace waybill::connector::amqp
