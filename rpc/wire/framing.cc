#include "rpc/wire/framing.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"

namespace waybill::wire {
namespace {

// A full frame is a message's worth over kFrameBytes, and should not be cut for that.
constexpr size_t kLargestWhole = 2 * kFrameBytes;

}  // namespace

void FrameWriter::Add(const Frame& frame) {
  std::string encoded = frame.SerializeAsString();
  bytes_ += encoded.size();
  // Encodings that follow one another parse as one frame. That keeps the order within each repeated
  // field, but would blend two values of a singular one.
  const bool joins =
      !frame.has_hello() && !frame.has_welcome() && !frame.has_credit() && !frame.has_link_hello();
  if (joins && !encoded_.empty() && encoded_.back().size() + encoded.size() <= kFrameBytes) {
    encoded_.back() += encoded;
  } else {
    encoded_.push_back(std::move(encoded));
  }
}

std::string FrameWriter::Next() {
  std::string& front = encoded_.front();
  if (front.size() <= kLargestWhole) {
    std::string whole = std::move(front);
    encoded_.pop_front();
    bytes_ -= whole.size();
    return whole;
  }
  Frame frame;
  Fragment& fragment = *frame.mutable_fragment();
  fragment.set_data(front.substr(offset_, kFrameBytes));
  offset_ += fragment.data().size();
  bytes_ -= fragment.data().size();
  if (offset_ == front.size()) {
    fragment.set_last(true);
    encoded_.pop_front();
    offset_ = 0;
  }
  return frame.SerializeAsString();
}

absl::StatusOr<std::optional<Frame>> FrameReader::Add(Frame frame, size_t max_frame_bytes) {
  if (!frame.has_fragment()) return std::optional(std::move(frame));
  if (partial_.size() + frame.fragment().data().size() > max_frame_bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a frame is over the limit of ", max_frame_bytes, " bytes"));
  }
  partial_ += frame.fragment().data();
  if (!frame.fragment().last()) return std::optional<Frame>();
  if (!frame.ParseFromString(std::exchange(partial_, {})) || frame.has_fragment()) {
    return absl::InvalidArgumentError("malformed frame: its fragments do not parse");
  }
  return std::optional(std::move(frame));
}

}  // namespace waybill::wire
