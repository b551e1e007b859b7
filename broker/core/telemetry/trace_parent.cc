#include "broker/core/telemetry/trace_parent.h"

#include <charconv>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"

namespace waybill::core {
namespace {

constexpr std::string_view kTraceParentName = "traceparent";
// VERSION-TRACE-SPAN-FLAGS, with 2, 32, 16 and 2 digits.
constexpr size_t kTraceParentBytes = 55;

std::optional<uint64_t> ReadLowerHex(std::string_view digits) {
  if (digits.find_first_not_of("0123456789abcdef") != std::string_view::npos) return std::nullopt;
  uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return number;
}

bool HasRoomForTraceParent(const wire::Message& message) {
  size_t bytes = kTraceParentName.size() + kTraceParentBytes;
  for (const wire::Header& header : message.headers()) bytes += header.name().size() + header.value().size();
  return message.headers_size() < wire::kMaxHeaders && bytes <= wire::kMaxHeaderBytes;
}

}  // namespace

std::optional<TraceParent> TraceParent::Parse(std::string_view text) {
  if (text.size() < kTraceParentBytes || text[2] != '-' || text[35] != '-' || text[52] != '-')
    return std::nullopt;
  const std::optional<uint64_t> version = ReadLowerHex(text.substr(0, 2));
  const std::optional<uint64_t> high = ReadLowerHex(text.substr(3, 16));
  const std::optional<uint64_t> low = ReadLowerHex(text.substr(19, 16));
  const std::optional<uint64_t> span_id = ReadLowerHex(text.substr(36, 16));
  const std::optional<uint64_t> bits = ReadLowerHex(text.substr(53, 2));
  if (!version || !high || !low || !span_id || !bits) return std::nullopt;
  if (*version == 0xff || (*high | *low) == 0 || *span_id == 0) return std::nullopt;
  // Only a later version may have further fields.
  if (text.size() > kTraceParentBytes && (*version == 0 || text[kTraceParentBytes] != '-'))
    return std::nullopt;
  return TraceParent{{*high, *low}, *span_id, static_cast<uint8_t>(*bits)};
}

std::string TraceParent::ToString() const {
  return absl::StrCat("00-", absl::Hex(trace.high, absl::kZeroPad16), absl::Hex(trace.low, absl::kZeroPad16),
                      "-", absl::Hex(span, absl::kZeroPad16), "-", absl::Hex(flags, absl::kZeroPad2));
}

const wire::Header* FindTraceParent(const wire::Message& message) {
  for (const wire::Header& header : message.headers()) {
    if (header.name() == kTraceParentName) return &header;
  }
  return nullptr;
}

std::optional<TraceParent> SampledParentOf(const wire::Message& message) {
  const wire::Header* header = FindTraceParent(message);
  if (header == nullptr) return std::nullopt;
  const std::optional<TraceParent> parent = TraceParent::Parse(header->value());
  return parent && parent->is_sampled() ? parent : std::nullopt;
}

bool SetTraceParent(wire::Message& message, const TraceParent& parent) {
  for (wire::Header& header : *message.mutable_headers()) {
    if (header.name() != kTraceParentName) continue;
    header.set_value(parent.ToString());
    return true;
  }
  if (!HasRoomForTraceParent(message)) return false;
  wire::Header& header = *message.add_headers();
  header.set_name(std::string(kTraceParentName));
  header.set_value(parent.ToString());
  return true;
}

}  // namespace waybill::core
