#include "broker/gateways/http/target.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

absl::StatusOr<std::string> Unescaped(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      plain += text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    if (digits.size() < 2 || !std::ranges::all_of(digits, absl::ascii_isxdigit))
      return absl::InvalidArgumentError(wire::Quoted(text) + " has a % without two hex digits after it");
    plain += absl::HexStringToBytes(wire::Absl(digits));
    i += digits.size();
  }
  return plain;
}

}  // namespace

absl::StatusOr<Target> Target::Parse(std::string_view text) {
  const size_t mark = text.find('?');
  absl::StatusOr<std::string> path = Unescaped(text.substr(0, mark));
  if (!path.ok()) return path.status();
  return Target{*std::move(path), mark == std::string_view::npos ? "" : std::string(text.substr(mark + 1))};
}

absl::StatusOr<std::optional<std::string>> Target::OnlyParameter(std::string_view name) const {
  std::optional<std::string> value;
  for (const absl::string_view part : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(part, absl::MaxSplits('=', 1));
    if (name.empty() || pair.first != name || value) {
      return absl::InvalidArgumentError(absl::StrCat("the query has ", wire::Quoted(pair.first),
                                                     ", but this path takes ",
                                                     name.empty() ? "none" : "only one ", wire::Absl(name)));
    }
    absl::StatusOr<std::string> plain = Unescaped(absl::StrReplaceAll(pair.second, {{"+", " "}}));
    if (!plain.ok()) return plain.status();
    value = *std::move(plain);
  }
  return value;
}

}  // namespace waybill::http
