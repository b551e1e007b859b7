#include "rpc/wire/framing.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "rpc/wire/cord_source.h"
#include "rpc/wire/limits.h"

namespace waybill::wire {
namespace {

// Below this, a copy costs less than sharing.
constexpr size_t kMinSharedBytes = 4096;

using google::protobuf::io::CodedOutputStream;

}  // namespace

void EncodedFields::AppendVarints(uint32_t tag, uint64_t value) {
  uint8_t bytes[16];
  const uint8_t* end =
      CodedOutputStream::WriteVarint64ToArray(value, CodedOutputStream::WriteVarint32ToArray(tag, bytes));
  tail_.append(reinterpret_cast<const char*>(bytes), end - bytes);
}

void EncodedFields::AppendNumber(int field_number, uint64_t value) {
  AppendVarints(field_number << 3, value);
}

void EncodedFields::BeginField(int field_number, size_t value_size) {
  AppendVarints((field_number << 3) | 2, value_size);
}

void EncodedFields::BeginMessage(int field_number, const google::protobuf::MessageLite& message,
                                 size_t more_bytes) {
  const size_t size = message.ByteSizeLong();
  BeginField(field_number, size + more_bytes);
  tail_.resize(tail_.size() + size);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(tail_.data() + tail_.size() - size));
}

void EncodedFields::ShareTail() { shared_.Append(CordSource(std::exchange(tail_, {}))); }

void EncodedFields::Append(const absl::Cord& bytes) {
  if (bytes.size() >= kMinSharedBytes) {
    ShareTail();
    return shared_.Append(bytes);
  }
  if (const auto flat = bytes.TryFlat()) return Append(std::string_view(flat->data(), flat->size()));
  for (const absl::string_view chunk : bytes.Chunks()) tail_.append(chunk.data(), chunk.size());
}

void EncodedFields::Append(EncodedFields&& fields) {
  if (empty()) {
    *this = std::move(fields);
    return;
  }
  Append(fields.shared_);
  tail_ += fields.tail_;
}

std::string EncodedFields::TakeFront(size_t count) {
  if (shared_.empty() && tail_.size() <= count) return std::exchange(tail_, {});
  ShareTail();
  std::string front(shared_.Subcord(0, count));
  shared_.RemovePrefix(front.size());
  return front;
}

Frame OutgoingFrame::Decode() && {
  if (!encoded.empty()) fields.MergeFromString(encoded.TakeFront(encoded.size()));
  return std::move(fields);
}

void FrameWriter::Add(const Frame& frame, EncodedFields encoded) {
  encoded.AppendFieldsOf(frame);
  bytes_ += encoded.size();
  // Encodings that follow one another parse as one frame. That keeps the order within each repeated
  // field, but would blend two values of a singular one.
  const bool joins =
      !frame.has_hello() && !frame.has_welcome() && !frame.has_credit() && !frame.has_link_hello();
  const bool back_is_open = frames_.size() > (fragmenting_ ? 1 : 0);
  if (joins && back_is_open && frames_.back().size() + encoded.size() <= kFrameBytes) {
    frames_.back().Append(std::move(encoded));
  } else {
    frames_.push_back(std::move(encoded));
  }
}

std::string FrameWriter::Next() {
  EncodedFields& front = frames_.front();
  const bool whole = !fragmenting_ && front.size() <= kMaxUnfragmentedBytes;
  std::string bytes = front.TakeFront(whole ? kMaxUnfragmentedBytes : kFrameBytes);
  bytes_ -= bytes.size();
  fragmenting_ = !front.empty();
  if (!fragmenting_) frames_.pop_front();
  if (whole) return bytes;
  Frame frame;
  frame.mutable_fragment()->set_data(std::move(bytes));
  frame.mutable_fragment()->set_last(!fragmenting_);
  return frame.SerializeAsString();
}

absl::StatusOr<bool> FrameReader::Add(Frame& frame, size_t max_frame_bytes) {
  if (!frame.has_fragment()) return true;
  if (partial_.size() + frame.fragment().data().size() > max_frame_bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a frame is over the limit of ", max_frame_bytes, " bytes"));
  }
  partial_ += frame.fragment().data();
  if (!frame.fragment().last()) return false;
  if (!frame.ParseFromString(std::exchange(partial_, {})) || frame.has_fragment()) {
    return absl::InvalidArgumentError("malformed frame: its fragments do not parse");
  }
  return true;
}

}  // namespace waybill::wire
