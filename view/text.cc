#include "view/text.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "rpc/wire/names.h"

namespace waybill::view {
namespace {

// Decodes a lead byte and its continuation bytes. Returns nothing if RFC 3629 forbids the sequence.
std::optional<uint32_t> DecodeSequence(std::string_view bytes) {
  constexpr std::array<uint32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  uint32_t code = static_cast<uint8_t>(bytes.front()) & (0x7FU >> bytes.size());
  for (const char byte : bytes.substr(1)) {
    if (std::countl_one(static_cast<uint8_t>(byte)) != 1) return std::nullopt;
    code = (code << 6U) | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallest.at(bytes.size()) || code > 0x10FFFF || surrogate) return std::nullopt;
  return code;
}

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return {text.substr(0, 1), lead};
  if (length >= 2 && length <= 4 && length <= text.size()) {
    if (const auto code = DecodeSequence(text.substr(0, length))) return {text.substr(0, length), code};
  }
  return {text.substr(0, 1), std::nullopt};
}

}  // namespace

Character TakeCharacter(std::string_view& text) {
  const Character first = FirstCharacter(text);
  text.remove_prefix(first.bytes.size());
  return first;
}

bool IsControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(std::ranges::find_if(bytes, [](char c) { return (c & 0x80) != 0; }) - bytes.begin());
    if (!bytes.empty() && !TakeCharacter(bytes).code) return false;
  }
  return true;
}

std::string Printable(std::string_view bytes, size_t max_length) {
  std::string text;
  for (size_t taken = 0; !bytes.empty(); ++taken) {
    if (taken == max_length) return text + "...";
    const Character next = TakeCharacter(bytes);
    if (next.code && !IsControl(*next.code)) {
      text += next.bytes;
    } else {
      text += absl::CHexEscape(wire::Absl(next.bytes));
    }
  }
  return text;
}

std::string NameHint(std::string_view name, const std::vector<std::string>& known) {
  if (std::string nearest = wire::DidYouMean(name, known); !nearest.empty()) return nearest;
  return known.empty() ? "; there are none" : absl::StrCat("; there are: ", absl::StrJoin(known, ", "));
}

std::string Counted(uint64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", wire::Absl(noun), count == 1 ? "" : "s");
}

std::string SizeText(uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  constexpr double kStep = 1024;
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= kStep; amount /= kStep) ++unit;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, amount, kUnits.at(unit));
}

std::string TimeText(int64_t unix_ms) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(unix_ms), absl::UTCTimeZone());
}

std::string DurationText(int64_t ms) { return absl::FormatDuration(absl::Milliseconds(ms)); }

}  // namespace waybill::view
