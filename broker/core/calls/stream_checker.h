#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "rpc/wire/stream_window.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Holds both ends of one streaming call to the rules of StreamPart. So the parts that wait in this node's
// connections never exceed the call's windows, whatever its ends do.
class StreamChecker {
 public:
  StreamChecker(wire::Streaming streaming, uint64_t max_item_bytes)
      : streaming_(streaming), max_item_bytes_(max_item_bytes) {}

  // Whether a part has come from the handler.
  bool has_started() const { return has_started_; }
  // Lowers the size that an item may have.
  void LimitItems(uint64_t max_bytes);

  // After an error the call must end.
  absl::Status OnRequestPart(const wire::StreamPart& part);
  absl::Status OnReplyPart(const wire::StreamPart& part);

 private:
  absl::Status Count(const wire::StreamPart& part, wire::SendWindow& own, wire::SendWindow& other) const;

  wire::Streaming streaming_;
  uint64_t max_item_bytes_;
  wire::SendWindow requests_ = wire::SendWindow::ForRequests();
  wire::SendWindow replies_ = wire::SendWindow::ForReplies();
  bool has_started_ = false;
  bool requests_ended_ = false;
  bool may_send_headers_ = true;
};

}  // namespace waybill::core
