// Reads and writes a message's `traceparent` header, of the W3C trace context.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/span.h"
#include "waybill/message.pb.h"

namespace waybill::core {

struct TraceParent {
  static constexpr uint8_t kSampled = 1;

  // Returns nothing for a text that is not valid.
  static std::optional<TraceParent> Parse(std::string_view text);
  std::string ToString() const;
  bool is_sampled() const { return (flags & kSampled) != 0; }

  TraceId trace{};
  uint64_t span = 0;
  uint8_t flags = kSampled;
};

// Null if the message has none.
const wire::Header* FindTraceParent(const wire::Message& message);
// Returns nothing unless the message has a valid header that is sampled.
std::optional<TraceParent> SampledParentOf(const wire::Message& message);
// Replaces or adds the header. Returns false, and changes nothing, if that would pass the limits on headers.
bool SetTraceParent(wire::Message& message, const TraceParent& parent);

}  // namespace waybill::core
