#include "broker/config/toml_nesting.h"

#include <algorithm>
#include <string>

namespace waybill::config {
namespace {

// Returns the offset just past the string whose opening quote is at `start`.
size_t SkipString(std::string_view text, size_t start) {
  const char quote = text[start];
  const bool is_multiline = text.substr(start).starts_with(std::string(3, quote));
  const std::string delimiter(is_multiline ? 3 : 1, quote);
  size_t at = start + delimiter.size();
  while (at < text.size() && !text.substr(at).starts_with(delimiter))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A multi-line string may end in quotes of its own, just before the delimiter.
  return is_multiline ? text.find_first_not_of(quote, at) : at + 1;
}

// Returns the offset past the string, comment or other single character that starts at `start`.
size_t SkipToken(std::string_view text, size_t start) {
  if (text[start] == '"' || text[start] == '\'') return SkipString(text, start);
  return text[start] == '#' ? text.find_first_of("\r\n", start) : start + 1;
}

}  // namespace

std::optional<size_t> FindExcessiveNesting(std::string_view text) {
  int key_parts = 1;
  int open_brackets = 0;
  for (size_t at = 0; at < text.size(); at = SkipToken(text, at)) {
    const char c = text[at];
    if (c == '.') ++key_parts;
    if (c == '=' || c == ',' || c == '\n') key_parts = 1;
    if (c == '[' || c == '{') ++open_brackets;
    if (c == ']' || c == '}') --open_brackets;
    if (std::max(key_parts, open_brackets) > kMaxTomlNesting) return at;
  }
  return std::nullopt;
}

}  // namespace waybill::config
