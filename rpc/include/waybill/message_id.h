#pragma once

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace waybill {

// Names one message for ever, as in "hub.5f0e3c1a9b7d2e48.17". No clock takes part in it.
class MessageId {
 public:
  // The id of no message.
  MessageId() = default;
  MessageId(std::string node, uint64_t stream, uint64_t number)
      : node_(std::move(node)), stream_(stream), number_(number) {}

  // Reads what ToString() wrote.
  static absl::StatusOr<MessageId> Parse(std::string_view text);
  std::string ToString() const;

  bool empty() const { return number_ == 0; }
  // The node that first accepted the message, and that keeps its result.
  const std::string& node() const { return node_; }
  uint64_t stream() const { return stream_; }
  uint64_t number() const { return number_; }

  friend std::strong_ordering operator<=>(const MessageId&, const MessageId&) = default;

 private:
  std::string node_;
  uint64_t stream_ = 0;
  uint64_t number_ = 0;
};

std::ostream& operator<<(std::ostream& out, const MessageId& id);

}  // namespace waybill
