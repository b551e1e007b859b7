#include "broker/core/outgoing_frames.h"

#include "rpc/wire/limits.h"

namespace waybill::core {
namespace {

// A client keeps a run's payloads until the last of them is handled.
constexpr size_t kMaxRunPayloadBytes = 4096;

}  // namespace

wire::OutgoingFrame& OutgoingFrames::Frames::Open(size_t bytes) {
  if (frames.empty() || last_bytes >= wire::kFrameBytes) {
    EncodeRun();
    frames.emplace_back();
    last_bytes = 0;
  }
  last_bytes += bytes;
  return frames.back();
}

void OutgoingFrames::Frames::AddWithMessages(int frame_field, const google::protobuf::MessageLite& fields,
                                             int messages_field,
                                             std::span<const records::EncodedMessage> messages) {
  EncodeRun();
  has_messages = true;
  size_t bytes = 0;
  for (const records::EncodedMessage& message : messages)
    bytes += wire::FieldSize(messages_field, message.encoded_size());
  wire::EncodedFields& out = Open(0).encoded;
  const size_t before = out.size();
  out.BeginMessage(frame_field, fields, bytes);
  for (const records::EncodedMessage& message : messages) message.AppendTo(out, messages_field);
  last_bytes += out.size() - before;
}

void OutgoingFrames::Frames::EncodeRun() {
  using wire::Delivery;
  if (run.messages.empty()) return;
  const records::EncodedMessage& first = run.messages.front();
  const std::span others = std::span(run.messages).subspan(1);
  size_t bytes = wire::NumberFieldSize(Delivery::kTokenFieldNumber, run.first_token) + run.fields.size() +
                 wire::FieldSize(Delivery::kMessagesFieldNumber, first.encoded_size());
  for (const records::EncodedMessage& message : others)
    bytes += wire::FieldSize(Delivery::kNextPayloadsFieldNumber, message.payload().size());
  wire::EncodedFields& out = frames.back().encoded;
  out.BeginField(wire::Frame::kDeliveriesFieldNumber, bytes);
  out.Reserve(bytes);
  out.AppendNumber(Delivery::kTokenFieldNumber, run.first_token);
  out.Append(run.fields);
  first.AppendTo(out, Delivery::kMessagesFieldNumber);
  for (const records::EncodedMessage& message : others) {
    out.BeginField(Delivery::kNextPayloadsFieldNumber, message.payload().size());
    out.Append(message.payload());
  }
  run.messages.clear();
}

void OutgoingFrames::AddDelivery(ConnectionId connection, const wire::Delivery& fields,
                                 std::span<const records::EncodedMessage> messages, bool may_join_run) {
  Frames& out = frames_[connection];
  if (!may_join_run || messages.size() != 1 || fields.has_state() ||
      messages[0].payload().size() >= kMaxRunPayloadBytes) {
    return out.AddWithMessages(wire::Frame::kDeliveriesFieldNumber, fields,
                               wire::Delivery::kMessagesFieldNumber, messages);
  }
  out.Open(messages[0].encoded_size());
  out.has_messages = true;
  encoded_fields_.resize(fields.ByteSizeLong());
  fields.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(encoded_fields_.data()));
  // The token is the first field, and is never zero.
  const std::string_view other_fields =
      std::string_view(encoded_fields_)
          .substr(wire::NumberFieldSize(wire::Delivery::kTokenFieldNumber, fields.token()));
  Run& run = out.run;
  if (run.messages.empty() || fields.token() != run.first_token + run.messages.size() ||
      other_fields != run.fields || !messages[0].Follows(run.messages.back())) {
    out.EncodeRun();
    run.first_token = fields.token();
    run.fields = other_fields;
  }
  run.messages.push_back(messages[0]);
}

void OutgoingFrames::AddShipment(ConnectionId connection, const wire::Shipment& fields,
                                 std::span<const records::EncodedMessage> messages) {
  frames_[connection].AddWithMessages(wire::Frame::kShipmentsFieldNumber, fields,
                                      wire::Shipment::kMessagesFieldNumber, messages);
}

void OutgoingFrames::ForEach(absl::FunctionRef<void(ConnectionId, wire::OutgoingFrame&)> visit) && {
  for (const bool with_messages : {false, true}) {
    for (auto& [connection, out] : frames_) {
      if (out.has_messages != with_messages) continue;
      out.EncodeRun();
      for (wire::OutgoingFrame& frame : out.frames) visit(connection, frame);
    }
  }
}

}  // namespace waybill::core
