#include "broker/core/effects.h"

#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::core {

wire::OutgoingFrame& OutgoingFrames::Open(ConnectionId connection, size_t bytes) {
  Frames& out = frames_[connection];
  if (out.frames.empty() || out.last_bytes >= wire::kFrameBytes) {
    out.frames.emplace_back();
    out.last_bytes = 0;
  }
  out.last_bytes += bytes;
  return out.frames.back();
}

void OutgoingFrames::AddWithMessages(ConnectionId connection, int frame_field,
                                     const google::protobuf::MessageLite& fields, int messages_field,
                                     std::span<const records::EncodedMessage> messages) {
  size_t bytes = 0;
  for (const records::EncodedMessage& message : messages)
    bytes += wire::FieldSize(messages_field, message.encoded_size());
  wire::EncodedFields& out = Open(connection, 0).encoded;
  const size_t before = out.size();
  out.BeginMessage(frame_field, fields, bytes);
  for (const records::EncodedMessage& message : messages) message.AppendTo(out, messages_field);
  frames_[connection].last_bytes += out.size() - before;
}

void OutgoingFrames::AddDelivery(ConnectionId connection, const wire::Delivery& fields,
                                 std::span<const records::EncodedMessage> messages) {
  AddWithMessages(connection, wire::Frame::kDeliveriesFieldNumber, fields,
                  wire::Delivery::kMessagesFieldNumber, messages);
}

void OutgoingFrames::AddShipment(ConnectionId connection, const wire::Shipment& fields,
                                 std::span<const records::EncodedMessage> messages) {
  AddWithMessages(connection, wire::Frame::kShipmentsFieldNumber, fields,
                  wire::Shipment::kMessagesFieldNumber, messages);
}

void Effects::Disconnect(ConnectionId connection, const absl::Status& why) {
  *immediate.To(connection).mutable_goodbye()->mutable_error() = wire::Encode(why, wire::MAY_HAVE_RUN);
}

void Effects::AfterReads(std::weak_ptr<void> owner, std::function<void()> then) {
  ReadThen(
      std::move(owner), [](records::MessageReader& /*reader*/) { return true; },
      [then = std::move(then)](bool /*nothing*/) { then(); });
}

}  // namespace waybill::core
