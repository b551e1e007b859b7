#include "connector/exchange/codec.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "connector/tables/text.h"

namespace waybill::connector::exchange {
namespace {

// The code pages that iconv does not know as CP and their number.
constexpr std::array<std::pair<int, const char*>, 16> kNames{{{1200, "UTF-16LE"},
                                                              {1201, "UTF-16BE"},
                                                              {10000, "MACINTOSH"},
                                                              {10007, "MAC-CYRILLIC"},
                                                              {12000, "UTF-32LE"},
                                                              {12001, "UTF-32BE"},
                                                              {20127, "ASCII"},
                                                              {20866, "KOI8-R"},
                                                              {20932, "EUC-JP"},
                                                              {21866, "KOI8-U"},
                                                              {50220, "ISO-2022-JP"},
                                                              {51932, "EUC-JP"},
                                                              {51949, "EUC-KR"},
                                                              {54936, "GB18030"},
                                                              {65000, "UTF-7"},
                                                              {65001, "UTF-8"}}};
// ISO 8859's parts count from here.
constexpr int kIso8859 = 28590;
constexpr int kLastIso8859Part = 16;

std::string NameOf(int code_page) {
  for (const auto& [number, name] : kNames) {
    if (number == code_page) return name;
  }
  if (code_page > kIso8859 && code_page <= kIso8859 + kLastIso8859Part)
    return absl::StrCat("ISO-8859-", code_page - kIso8859);
  return absl::StrFormat("CP%03d", code_page);
}

absl::StatusOr<std::string> Convert(std::string input, int from, int to) {
  iconv_t converter = iconv_open(NameOf(to).c_str(), NameOf(from).c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return absl::InvalidArgumentError(absl::StrCat("unknown code page ", from == Codec::kUtf8 ? to : from));
  const absl::Cleanup close = [converter] { iconv_close(converter); };
  std::string output;
  std::array<char, 4096> piece{};
  char* in = input.data();
  size_t in_left = input.size();
  // The last round, without input, ends a shift sequence.
  for (bool last = false; !last;) {
    last = in_left == 0;
    char* out = piece.data();
    size_t out_left = piece.size();
    if (iconv(converter, last ? nullptr : &in, &in_left, &out, &out_left) == SIZE_MAX && errno != E2BIG) {
      return absl::InvalidArgumentError(absl::StrCat("the character at byte ", in - input.data(),
                                                     " is not in code page ",
                                                     from == Codec::kUtf8 ? to : from));
    }
    output.append(piece.data(), out);
  }
  return output;
}

}  // namespace

absl::Status Codec::Check() const {
  return base64 ? absl::OkStatus() : Convert("", kUtf8, code_page).status();
}

absl::StatusOr<std::string> Codec::ToBytes(const std::string& text) const {
  return base64 ? FromBase64(text) : Convert(text, kUtf8, code_page);
}

absl::StatusOr<std::string> Codec::ToText(const std::string& bytes) const {
  if (base64) return absl::Base64Escape(bytes);
  absl::StatusOr<std::string> text = Convert(bytes, code_page, kUtf8);
  if (!text.ok() || IsText(*text)) return text;
  return absl::InvalidArgumentError(
      "the message holds a zero byte or other binary data; that takes Base64Data");
}

}  // namespace waybill::connector::exchange
