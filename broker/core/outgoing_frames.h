#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "broker/storage/records/encoded_message.h"
#include "google/protobuf/message_lite.h"
#include "rpc/wire/framing.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Never zero, and never used twice by one broker process. The node picks the ids of the connections that it
// dials, and only those have this bit.
using ConnectionId = uint64_t;
inline constexpr ConnectionId kDialledBit = uint64_t{1} << 63;

// Frames to send, by connection. A frame with a Goodbye ends its connection.
class OutgoingFrames {
 public:
  // The frame to which to add something of about `bytes`.
  wire::Frame& To(ConnectionId connection, size_t bytes = 128) {
    return frames_[connection].Open(bytes).fields;
  }

  // Each of these adds `messages` to `fields` without encoding them again. With `may_join_run`, a delivery
  // that is like the one before becomes one of that one's `next_payloads`.
  void AddDelivery(ConnectionId connection, const wire::Delivery& fields,
                   std::span<const records::EncodedMessage> messages, bool may_join_run);
  void AddShipment(ConnectionId connection, const wire::Shipment& fields,
                   std::span<const records::EncodedMessage> messages);

  bool empty() const { return frames_.empty(); }
  bool SaysGoodbye(ConnectionId connection) const {
    const auto found = frames_.find(connection);
    return found != frames_.end() && found->second.frames.back().fields.has_goodbye();
  }
  // Visits each connection's frames in their order. Connections with deliveries or shipments come last, so
  // that a caller's receipt does not wait for the write that wakes a receiver.
  void ForEach(absl::FunctionRef<void(ConnectionId, wire::OutgoingFrame&)> visit) &&;

 private:
  // Like deliveries that have yet to be encoded, at the end of the last frame.
  struct Run {
    uint64_t first_token = 0;
    // Their other fields, encoded.
    std::string fields;
    std::vector<records::EncodedMessage> messages;
  };

  struct Frames {
    wire::OutgoingFrame& Open(size_t bytes);
    void AddWithMessages(int frame_field, const google::protobuf::MessageLite& fields, int messages_field,
                         std::span<const records::EncodedMessage> messages);
    void EncodeRun();

    std::vector<wire::OutgoingFrame> frames;
    size_t last_bytes = 0;
    bool has_messages = false;
    Run run;
  };

  std::map<ConnectionId, Frames> frames_;
  // Kept only for its capacity.
  std::string encoded_fields_;
};

}  // namespace waybill::core
