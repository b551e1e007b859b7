#include "broker/storage/records/list_writer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "broker/storage/records/fifo_position.h"
#include "broker/storage/records/keys.h"

namespace waybill::records {

void ListIndex::Add(const wire::Message& envelope) {
  const uint64_t number = envelope.id().number();
  auto& [lowest, highest] =
      locators_.try_emplace({envelope.id().stream(), number / kIdsPerLocator}, number, number).first->second;
  lowest = std::min(lowest, number);
  highest = std::max(highest, number);
  if (envelope.expires_at_ms() != 0) expiries_.insert(envelope.expires_at_ms());
  search_.Add(envelope);
  if (envelope.debounce_max_ms() != 0) debounced_key_ = envelope.key();
}

void ListIndex::ForEach(const std::string& location,
                        absl::FunctionRef<void(std::string, std::string)> emit) const {
  for (const auto& [range, numbers] : locators_) {
    std::string value;
    AppendNumber(value, numbers.first);
    AppendNumber(value, numbers.second);
    emit(Key(Kind::kLocator).Number(range.first).Number(range.second).Rest(location), std::move(value));
  }
  if (!search_.empty()) emit(SearchIndexKey(location), search_.Encode());
  if (!HoldsWaitingMessages(KindOf(location))) return;
  if (!debounced_key_.empty() && KindOf(location) == Kind::kDelayed && !IsUnplaced(location))
    emit(DebouncedPrefix(QueueOf(location), debounced_key_) + EncodeNumber(PositionOf(location)), location);
  for (const int64_t time : expiries_)
    emit(Key(Kind::kExpiry).Name(QueueOf(location)).Number(time).Rest(location), "");
}

std::vector<std::string> ListIndex::Keys(const std::string& location) const {
  std::vector<std::string> keys;
  ForEach(location, [&](std::string key, const std::string& /*value*/) { keys.push_back(std::move(key)); });
  return keys;
}

void ListWriter::AddParts(const storage::StoredMessage& state, std::string_view envelope,
                          const absl::Cord& payload) {
  constexpr int kMessageField = storage::StoredMessage::kMessageFieldNumber;
  constexpr int kPayloadField = wire::Message::kPayloadFieldNumber;
  const size_t message_size =
      envelope.size() + (payload.empty() ? 0 : wire::FieldSize(kPayloadField, payload.size()));
  AddRepeats(std::exchange(pending_repeats_, 0), {});
  encoded_.BeginMessage(storage::MessageList::kMessagesFieldNumber, state,
                        wire::FieldSize(kMessageField, message_size));
  encoded_.BeginField(kMessageField, message_size);
  encoded_.Append(envelope);
  if (!payload.empty()) {
    encoded_.BeginField(kPayloadField, payload.size());
    encoded_.Append(payload);
  }
  ++count_;
}

bool ListWriter::IsRepeat(const storage::StoredMessage& state, const EncodedMessage& content) {
  const uint64_t position = state.position();
  const size_t position_size =
      position == 0 ? 0 : wire::NumberFieldSize(storage::StoredMessage::kPositionFieldNumber, position);
  // The position is the first field, and mostly the only one.
  const size_t size = state.ByteSizeLong();
  state_.resize(size == position_size ? 0 : size);
  if (!state_.empty()) {
    state.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(state_.data()));
    state_.erase(0, position_size);
  }
  const bool is_repeat = last_ && count_ < kMaxListedMessages &&
                         position == (last_position_ == 0 ? 0 : last_position_ + 1) &&
                         state_ == last_state_ && content.Follows(*last_);
  if (is_repeat) repeated_bytes_ += content.encoded_envelope().size();
  last_ = content;
  last_position_ = position;
  last_state_.swap(state_);
  return is_repeat;
}

void ListWriter::AddRepeats(uint32_t count, const absl::Cord& payload) {
  constexpr int kCountField = storage::StoredMessage::kRepeatsFieldNumber;
  constexpr int kPayloadField = storage::StoredMessage::kRepeatPayloadFieldNumber;
  if (count == 0) return;
  encoded_.BeginField(
      storage::MessageList::kMessagesFieldNumber,
      wire::NumberFieldSize(kCountField, count) + wire::FieldSize(kPayloadField, payload.size()));
  encoded_.AppendNumber(kCountField, count);
  encoded_.BeginField(kPayloadField, payload.size());
  encoded_.Append(payload);
}

size_t ListWriter::Add(const QueuedMessage& message) {
  const size_t before = bytes();
  const absl::Cord none;
  const absl::Cord& payload = message.state.has_payload() ? none : message.content.payload();
  if (IsRepeat(message.state, message.content)) {
    AddRepeats(1, payload);
    ++count_;
  } else {
    AddParts(message.state, message.content.encoded_envelope(), payload);
  }
  separate_bytes_ += message.state.payload().size();
  index_.Add(message.envelope());
  return bytes() - before;
}

void ListWriter::AddSummary(const QueuedMessage& message) {
  const auto strip = [](wire::Message& envelope) { envelope.clear_headers(); };
  std::optional<EncodedMessage> stripped;
  if (!message.envelope().headers().empty()) stripped = message.content.With(strip);
  const EncodedMessage& content = stripped ? *stripped : message.content;
  if (IsRepeat(message.state, content)) {
    ++pending_repeats_;
    ++count_;
  } else {
    AddParts(message.state, content.encoded_envelope(), {});
  }
  index_.Add(message.envelope());
}

void ListWriter::AddReference(const storage::StoredMessage& state, uint64_t segment, const std::string& key) {
  last_.reset();
  storage::StoredMessage reference = state;
  reference.set_segment(segment);
  if (!key.empty()) reference.set_key(key);
  encoded_.BeginMessage(storage::MessageList::kMessagesFieldNumber, reference, 0);
  ++count_;
}

std::vector<std::string> ListWriter::Write(const std::string& location, store::Batch& batch) {
  AddRepeats(std::exchange(pending_repeats_, 0), {});
  std::vector<std::string> index_keys;
  index_.ForEach(location, [&](std::string key, std::string value) {
    index_keys.push_back(key);
    batch[std::move(key)] = std::move(value);
  });
  batch[location] = encoded_.TakeFront(encoded_.size());
  *this = {};
  return index_keys;
}

void EraseList(const std::string& location, const std::vector<std::string>& index_keys, store::Batch& batch) {
  batch[location] = std::nullopt;
  for (const std::string& key : index_keys) batch[key] = std::nullopt;
}

}  // namespace waybill::records
