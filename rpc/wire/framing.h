#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/wire.pb.h"

namespace waybill::wire {

// Turns frames into the messages of a stream: joins small ones, and cuts large ones into fragments.
class FrameWriter {
 public:
  void Add(const Frame& frame);

  bool empty() const { return encoded_.empty(); }
  size_t bytes() const { return bytes_; }

  // The next message to write. Not for an empty writer.
  std::string Next();

 private:
  std::deque<std::string> encoded_;
  // How much of the front has gone out as fragments.
  size_t offset_ = 0;
  size_t bytes_ = 0;
};

// Puts fragments together again.
class FrameReader {
 public:
  // A whole frame, or nothing while fragments are missing.
  absl::StatusOr<std::optional<Frame>> Add(Frame frame, size_t max_frame_bytes);

 private:
  std::string partial_;
};

}  // namespace waybill::wire
