#include "broker/storage/records/run_writer.h"

#include <algorithm>

#include "broker/storage/records/keys.h"
#include "google/protobuf/io/coded_stream.h"

namespace waybill::records {

void RunIndex::Add(const wire::Message& message) {
  const uint64_t number = message.id().number();
  auto& [lowest, highest] =
      locators_.try_emplace({message.id().stream(), number / kIdsPerLocator}, number, number).first->second;
  lowest = std::min(lowest, number);
  highest = std::max(highest, number);
  if (message.expires_at_ms() != 0) expiries_.insert(message.expires_at_ms());
}

void RunIndex::ForEach(const std::string& location,
                       absl::FunctionRef<void(std::string, std::string)> emit) const {
  for (const auto& [range, numbers] : locators_) {
    std::string value;
    AppendNumber(value, numbers.first);
    AppendNumber(value, numbers.second);
    emit(Key(Kind::kLocator).Number(range.first).Number(range.second).Rest(location), std::move(value));
  }
  if (!IsWaitingPlace(KindOf(location))) return;
  for (const int64_t time : expiries_)
    emit(Key(Kind::kExpiry).Name(QueueOf(location)).Number(time).Rest(location), "");
}

// A repeated field is its elements one after another, so no Run need be built.
void RunWriter::Add(const storage::Stored& stored) {
  using google::protobuf::io::CodedOutputStream;
  constexpr uint8_t kTag = (storage::Run::kMessagesFieldNumber << 3) | 2;
  const size_t size = stored.ByteSizeLong();
  const size_t start = encoded_.size();
  encoded_.resize(start + 1 + CodedOutputStream::VarintSize64(size) + size);
  auto* out = reinterpret_cast<uint8_t*>(&encoded_[start]);
  *out = kTag;
  stored.SerializeWithCachedSizesToArray(CodedOutputStream::WriteVarint64ToArray(size, out + 1));
  ++count_;
  index_.Add(stored.message());
}

std::vector<std::string> RunWriter::Write(const std::string& location, store::Batch& batch) {
  std::vector<std::string> index_keys;
  index_.ForEach(location, [&](std::string key, std::string value) {
    index_keys.push_back(key);
    batch[std::move(key)] = std::move(value);
  });
  batch[location] = std::move(encoded_);
  *this = {};
  return index_keys;
}

void EraseRun(const std::string& location, const std::vector<std::string>& index_keys, store::Batch& batch) {
  batch[location] = std::nullopt;
  for (const std::string& key : index_keys) batch[key] = std::nullopt;
}

storage::Settled EncodeSettled(std::vector<uint64_t> positions) {
  std::ranges::sort(positions);
  storage::Settled settled;
  for (const uint64_t position : positions) {
    const int last = settled.ranges_size() - 1;
    if (last > 0 && settled.ranges(last) + 1 == position) {
      settled.set_ranges(last, position);
    } else {
      settled.add_ranges(position);
      settled.add_ranges(position);
    }
  }
  return settled;
}

}  // namespace waybill::records
