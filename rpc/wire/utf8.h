#pragma once

#include <cstddef>
#include <string_view>

namespace waybill::wire {

// The start of `text`, at most `max_bytes` long, that does not end inside a UTF-8 character. Of bytes that
// are not UTF-8, it drops at most three more than the limit demands.
inline std::string_view TruncateUtf8(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  constexpr size_t kMaxContinuationBytes = 3;
  const auto is_continuation = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; };
  size_t end = max_bytes;
  while (end > 0 && max_bytes - end < kMaxContinuationBytes && is_continuation(text[end])) --end;
  return text.substr(0, end);
}

}  // namespace waybill::wire
