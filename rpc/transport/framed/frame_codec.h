// The bytes of a framed stream. Each side first sends kPreface. Each message then has a header of four bytes,
// little-endian: the size of the encoded wire.Frame that follows, or kPing, or kPong.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "rpc/wire/framing.h"

namespace waybill::transport {

// It is longer than HTTP/2's preface and ends as an HTTP/1 request does, so that a server of either kind
// refuses it at once.
inline constexpr std::string_view kPreface = "WAYBILL framed stream 1\r\n\r\n";
// Asks for a kPong.
inline constexpr uint32_t kPing = 0xffff'ffff;
inline constexpr uint32_t kPong = 0xffff'fffe;

using MessageHeader = std::array<char, 4>;
MessageHeader EncodeHeader(uint32_t value);

// Turns the bytes that a framed stream receives into frames. It does no I/O.
class FrameDecoder {
 public:
  // An accepted stream's peer is not authenticated before its first frame, which therefore has a lower limit.
  explicit FrameDecoder(bool accepted) : limits_first_frame_(accepted) {}

  // Calls `on_frame` for each frame that `bytes` complete, until that returns false. UNIMPLEMENTED if the
  // peer speaks another protocol, and INVALID_ARGUMENT for a frame that is malformed or too large. The
  // stream must end after an error.
  absl::Status Add(std::string_view bytes, size_t max_frame_bytes,
                   absl::FunctionRef<bool(wire::Frame&)> on_frame);

  bool has_preface() const { return preface_bytes_ == kPreface.size(); }
  bool has_frame() const { return has_frame_; }
  // Whether a kPing has come since the last call.
  bool TakePing() { return std::exchange(pinged_, false); }

 private:
  absl::Status ReadPreface(std::string_view& bytes);
  absl::Status OnHeader(std::string_view header, size_t limit);

  const bool limits_first_frame_;
  size_t preface_bytes_ = 0;
  bool has_frame_ = false;
  bool pinged_ = false;
  // The size of the message that comes next, or zero if a header does.
  size_t message_bytes_ = 0;
  // The start of that header or message.
  std::string partial_;
  wire::FrameReader fragments_;
};

}  // namespace waybill::transport
