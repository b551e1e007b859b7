#include "broker/storage/records/encoded_message.h"

#include <utility>

#include "rpc/wire/cord_source.h"
#include "rpc/wire/limits.h"
#include "waybill/message.pb.h"

namespace waybill::records {

absl::Cord TakePayload(wire::Message& message) {
  if (message.payload().empty()) return {};
  const std::unique_ptr<std::string> payload(message.release_payload());
  return absl::Cord(wire::CordSource(std::move(*payload)));
}

EncodedMessage::EncodedMessage(wire::Message&& message) {
  absl::Cord payload = TakePayload(message);
  Encode(std::move(message), std::move(payload));
}

EncodedMessage::EncodedMessage(wire::Message&& envelope, absl::Cord payload) {
  Encode(std::move(envelope), std::move(payload));
}

void EncodedMessage::Encode(wire::Message&& envelope, absl::Cord payload) {
  auto data = std::make_shared<Data>();
  data->envelope = std::move(envelope);
  data->encoded_envelope = data->envelope.SerializeAsString();
  if (data->envelope.has_id())
    data->encoded_id_size =
        wire::FieldSize(wire::Message::kIdFieldNumber, data->envelope.id().GetCachedSize());
  data->payload = std::move(payload);
  data->weight = wire::Weight(data->envelope) + data->payload.size();
  data_ = std::move(data);
}

bool EncodedMessage::Follows(const EncodedMessage& before) const {
  const wire::Id& id = envelope().id();
  const wire::Id& id_before = before.envelope().id();
  return id.number() == id_before.number() + 1 && id.stream() == id_before.stream() &&
         encoded_envelope().substr(data_->encoded_id_size) ==
             before.encoded_envelope().substr(before.data_->encoded_id_size) &&
         id.node() == id_before.node();
}

size_t EncodedMessage::encoded_size() const {
  return encoded_envelope().size() +
         (payload().empty() ? 0 : wire::FieldSize(wire::Message::kPayloadFieldNumber, payload().size()));
}

void EncodedMessage::AppendTo(wire::EncodedFields& out, int field_number) const {
  out.BeginField(field_number, encoded_size());
  out.Append(encoded_envelope());
  if (payload().empty()) return;
  out.BeginField(wire::Message::kPayloadFieldNumber, payload().size());
  out.Append(payload());
}

wire::Message EncodedMessage::ToMessage() const {
  wire::Message message = envelope();
  if (!payload().empty()) message.set_payload(std::string(payload()));
  return message;
}

EncodedMessage EncodedMessage::With(absl::FunctionRef<void(wire::Message&)> change) const {
  wire::Message changed = envelope();
  change(changed);
  return {std::move(changed), payload()};
}

}  // namespace waybill::records
