#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "google/protobuf/io/coded_stream.h"
#include "waybill/wire.pb.h"

namespace waybill::wire {

inline size_t VarintSize(uint64_t value) {
  return google::protobuf::io::CodedOutputStream::VarintSize64(value);
}

// The size of a field that holds a number, and of a length-delimited one whose value has `value_size` bytes.
inline size_t NumberFieldSize(int field_number, uint64_t value) {
  return VarintSize(field_number << 3) + VarintSize(value);
}
inline size_t FieldSize(int field_number, size_t value_size) {
  return NumberFieldSize(field_number, value_size) + value_size;
}

// Protobuf fields, put together from parts that are encoded already. It copies small parts and shares large
// ones.
class EncodedFields {
 public:
  bool empty() const { return size() == 0; }
  size_t size() const { return shared_.size() + tail_.size(); }

  // Starts a length-delimited field. The caller appends its value.
  void BeginField(int field_number, size_t value_size);
  // Starts a field with `message`. The caller appends `more_bytes` of further fields of that message.
  void BeginMessage(int field_number, const google::protobuf::MessageLite& message, size_t more_bytes);

  // Makes room for so many more bytes of small parts.
  void Reserve(size_t bytes) { tail_.reserve(tail_.size() + bytes); }
  void AppendNumber(int field_number, uint64_t value);
  void Append(std::string_view bytes) { tail_.append(bytes); }
  void Append(const absl::Cord& bytes);
  void Append(EncodedFields&& fields);
  void AppendFieldsOf(const google::protobuf::MessageLite& message) { message.AppendToString(&tail_); }

  // Removes and returns at most `count` bytes.
  std::string TakeFront(size_t count);

 private:
  void AppendVarints(uint32_t tag, uint64_t value);
  void ShareTail();

  absl::Cord shared_;
  std::string tail_;
};

// A frame of which some repeated fields are encoded already.
struct OutgoingFrame {
  // For a receiver in the same process.
  Frame Decode() &&;

  Frame fields;
  EncodedFields encoded{};
};

// Turns frames into the messages of a stream: joins small ones, and cuts large ones into fragments.
class FrameWriter {
 public:
  void Add(const Frame& frame, EncodedFields encoded = {});
  bool empty() const { return frames_.empty(); }
  size_t bytes() const { return bytes_; }
  // The next message to write. Not for an empty writer.
  std::string Next();

 private:
  std::deque<EncodedFields> frames_;
  // Whether a part of the first frame has gone out as fragments.
  bool fragmenting_ = false;
  size_t bytes_ = 0;
};

// Puts fragments together again.
class FrameReader {
 public:
  // Returns false while fragments are missing. The last one is replaced by the whole frame.
  absl::StatusOr<bool> Add(Frame& frame, size_t max_frame_bytes);

 private:
  std::string partial_;
};

}  // namespace waybill::wire
