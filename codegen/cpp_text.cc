#include "codegen/cpp_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace waybill::codegen {
namespace {

// Direction overrides can make code look different from what is compiled, and compilers warn of them.
std::string WithoutDirectionOverrides(std::string text) {
  for (const char* mark :
       {"\u202A", "\u202B", "\u202C", "\u202D", "\u202E", "\u2066", "\u2067", "\u2068", "\u2069"}) {
    absl::StrReplaceAll({{mark, " "}}, &text);
  }
  return text;
}

std::string CommentLine(std::string line) {
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::StripTrailingAsciiWhitespace(&line);
  // A final backslash, or its trigraph, would make the next line of code part of the comment.
  if (absl::EndsWith(line, "\\") || absl::EndsWith(line, "?\?/")) line += " //";
  return absl::StrCat(line.empty() || line.front() == ' ' ? "//" : "// ", line);
}

}  // namespace

std::string Comment(const std::string& text, const std::string& indent) {
  // A compiler also ends a line at a lone carriage return.
  std::string lines = absl::StrReplaceAll(WithoutDirectionOverrides(text), {{"\r\n", "\n"}, {"\r", "\n"}});
  absl::StripTrailingAsciiWhitespace(&lines);
  std::string comment;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    if (comment.empty() && absl::StripAsciiWhitespace(line).empty()) continue;
    absl::StrAppend(&comment, indent, CommentLine(std::string(line)), "\n");
  }
  return comment;
}

std::string StringLiteral(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(absl::CEscape(text), {{"?", "\\?"}}), "\"");
}

}  // namespace waybill::codegen
