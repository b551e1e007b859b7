#pragma once

#include <cstddef>
#include <string>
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

// The size of the UTF-8 character at the start of a text that is not empty. Zero if it is not valid.
inline size_t Utf8CharacterSize(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  const unsigned first = byte(0);
  if (first < 0x80U) return 1;
  if (first < 0xC2U || first > 0xF4U) return 0;
  const bool is_overlong = (first == 0xE0U && byte(1) < 0xA0U) || (first == 0xF0U && byte(1) < 0x90U);
  const bool is_no_character = (first == 0xEDU && byte(1) > 0x9FU) || (first == 0xF4U && byte(1) > 0x8FU);
  if (is_overlong || is_no_character) return 0;
  const size_t size = 2 + static_cast<size_t>(first >= 0xE0U) + static_cast<size_t>(first >= 0xF0U);
  for (size_t i = 1; i < size; ++i) {
    if ((byte(i) & 0xC0U) != 0x80U) return 0;
  }
  return size;
}

// `text` with a '?' for each byte that is not UTF-8, as a protobuf string needs it.
inline std::string ValidUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t size = Utf8CharacterSize(text);
    valid += size == 0 ? "?" : text.substr(0, size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return valid;
}

}  // namespace waybill::wire
