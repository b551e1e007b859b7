#include "rpc/transport/framed/frame_codec.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "rpc/wire/limits.h"

namespace waybill::transport {

MessageHeader EncodeHeader(uint32_t value) {
  MessageHeader header{};
  google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(
      value, reinterpret_cast<uint8_t*>(header.data()));
  return header;
}

absl::Status FrameDecoder::ReadPreface(std::string_view& bytes) {
  const std::string_view expected = kPreface.substr(preface_bytes_, bytes.size());
  if (!bytes.starts_with(expected)) return absl::UnimplementedError("the peer does not speak framed streams");
  preface_bytes_ += expected.size();
  bytes.remove_prefix(expected.size());
  return absl::OkStatus();
}

// The size is checked before anything is buffered or parsed, which can take a hundred times the bytes.
absl::Status FrameDecoder::OnHeader(std::string_view header, size_t limit) {
  uint32_t value = 0;
  google::protobuf::io::CodedInputStream::ReadLittleEndian32FromArray(
      reinterpret_cast<const uint8_t*>(header.data()), &value);
  pinged_ |= value == kPing;
  if (value == kPing || value == kPong) return absl::OkStatus();
  limit = std::min(limit, wire::kMaxUnfragmentedBytes);
  if (value > limit)
    return absl::InvalidArgumentError(absl::StrCat("a message is over the limit of ", limit, " bytes"));
  message_bytes_ = value;
  return absl::OkStatus();
}

absl::Status FrameDecoder::Add(std::string_view bytes, size_t max_frame_bytes,
                               absl::FunctionRef<bool(wire::Frame&)> on_frame) {
  if (absl::Status read = ReadPreface(bytes); !read.ok()) return read;
  while (!bytes.empty()) {
    const size_t needed = message_bytes_ == 0 ? sizeof(MessageHeader) : message_bytes_;
    std::string_view part = bytes.substr(0, needed - partial_.size());
    bytes.remove_prefix(part.size());
    std::string joined;
    if (part.size() < needed) {
      partial_.reserve(needed);
      if (partial_.append(part).size() < needed) break;
      joined.swap(partial_);
      part = joined;
    }
    const size_t limit = limits_first_frame_ && !has_frame_ ? wire::kMaxHelloBytes : max_frame_bytes;
    if (std::exchange(message_bytes_, 0) == 0) {
      if (absl::Status fits = OnHeader(part, limit); !fits.ok()) return fits;
      continue;
    }
    wire::Frame frame;
    if (!frame.ParseFromArray(part.data(), static_cast<int>(part.size())))
      return absl::InvalidArgumentError("malformed frame: it does not parse as waybill.wire.Frame");
    const absl::StatusOr<bool> is_whole = fragments_.Add(frame, limit);
    if (!is_whole.ok()) return is_whole.status();
    has_frame_ |= *is_whole;
    if (*is_whole && !on_frame(frame)) break;
  }
  return absl::OkStatus();
}

}  // namespace waybill::transport
