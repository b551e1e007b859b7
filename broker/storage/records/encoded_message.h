#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/cord.h"
#include "rpc/wire/framing.h"
#include "waybill/storage.pb.h"

namespace waybill::records {

// A message that is encoded once and then shared. Copies are cheap, and the same bytes serve the store,
// deliveries and links. It never changes.
class EncodedMessage {
 public:
  explicit EncodedMessage(wire::Message&& message);
  // `envelope` has no payload.
  EncodedMessage(wire::Message&& envelope, absl::Cord payload);

  // Every field but the payload.
  const wire::Message& envelope() const { return data_->envelope; }
  std::string_view encoded_envelope() const { return data_->encoded_envelope; }
  const absl::Cord& payload() const { return data_->payload; }
  // Roughly the memory that it takes.
  size_t weight() const { return data_->weight; }

  // Whether it differs from `before` only in its payload, and in that its id has the next number.
  bool Follows(const EncodedMessage& before) const;

  // The size of the wire.Message that AppendTo() writes.
  size_t encoded_size() const;
  // Appends the message as a field. A large payload is shared and not copied.
  void AppendTo(wire::EncodedFields& out, int field_number) const;
  wire::Message ToMessage() const;

  // A message with the same payload, and an envelope that `change` has edited.
  EncodedMessage With(absl::FunctionRef<void(wire::Message&)> change) const;

 private:
  struct Data {
    wire::Message envelope;
    std::string encoded_envelope;
    absl::Cord payload;
    size_t weight = 0;
    // The id is the first field of the encoding.
    size_t encoded_id_size = 0;
  };

  void Encode(wire::Message&& envelope, absl::Cord payload);

  std::shared_ptr<const Data> data_;
};

// Moves the payload out of a message.
absl::Cord TakePayload(wire::Message& message);

// A message with what its queue knows about it.
struct QueuedMessage {
  uint64_t position() const { return state.position(); }
  const wire::Message& envelope() const { return content.envelope(); }
  const std::string& key() const { return envelope().key(); }
  uint64_t payload_bytes() const { return content.payload().size() + unread_payload_bytes; }

  EncodedMessage content;
  // Without its `message` field.
  storage::StoredMessage state{};
  // The size of a payload that the read has left out.
  uint64_t unread_payload_bytes = 0;
  // Its payload is lost to damage, or all of it but its key and its state is. It can only be dropped.
  bool lost = false;
  // The number of the commit that must be on disk before the message or its result may leave the node.
  uint64_t needed_commit = 0;
};

}  // namespace waybill::records
