#include "rpc/wire/names.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace waybill::wire {
namespace {

constexpr size_t kMaxNameLength = 64;
constexpr size_t kMaxMethodLength = 512;
constexpr size_t kMaxQuotedLength = 100;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

constexpr std::array<uint8_t, 256> kIsQualifiedNameCharacter = [] {
  std::array<uint8_t, 256> table{};
  for (const char c : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."))
    table[c] = 1;
  return table;
}();

}  // namespace

absl::Status CheckName(std::string_view what, std::string_view name) {
  const auto allowed = [](char c) { return IsWordCharacter(c) || c == '-' || c == '.'; };
  if (!name.empty() && name.size() <= kMaxNameLength && IsWordCharacter(name.front()) &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("bad ", Absl(what), " name ", Quoted(name), ": use 1 to ", kMaxNameLength,
                   " letters, digits, '_', '-' and '.', starting with a letter, a digit or '_'"));
}

absl::Status CheckMethodName(std::string_view name) {
  // Every message is checked, so this has no branch for each character.
  size_t slashes = 0;
  size_t others = 0;
  for (const char c : name.substr(0, kMaxMethodLength)) {
    slashes += static_cast<size_t>(c == '/');
    others += kIsQualifiedNameCharacter[static_cast<unsigned char>(c)];
  }
  if (slashes == 1 && others + 1 == name.size() && name.front() != '/' && name.back() != '/')
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad method name ", Quoted(name), ": write it as package.Service/Method"));
}

absl::Status CheckNodePattern(std::string_view pattern) {
  if (pattern == "*") return absl::OkStatus();
  if (pattern == "this") return absl::InvalidArgumentError("\"this\" cannot be a node's name");
  return CheckName("node", IsFleet(pattern) ? pattern.substr(0, pattern.size() - 1) : pattern);
}

bool NodeMatches(std::string_view pattern, std::string_view node) {
  return IsFleet(pattern) ? node.starts_with(pattern.substr(0, pattern.size() - 1)) : node == pattern;
}

absl::Status CheckServiceName(std::string_view name) {
  if (CheckMethodName(std::string(name).append("/Method")).ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("bad service name ", Quoted(name), ": write pkg.Service"));
}

absl::Status CheckAddressPattern(std::string_view pattern) {
  const auto is_part = [](std::string_view part) {
    return part == "*" || CheckName("", part.substr(0, part.size() - (IsFleet(part) ? 1 : 0))).ok();
  };
  const size_t at = pattern.find('@');
  if (is_part(pattern.substr(0, at)) && (at == std::string_view::npos || is_part(pattern.substr(at + 1))))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "bad pattern ", Quoted(pattern), ": write NAME or NAME@NODE; a final '*' stands for any ending"));
}

bool AddressMatches(std::string_view pattern, std::string_view application, std::string_view node) {
  const size_t at = pattern.find('@');
  return NodeMatches(pattern.substr(0, at), application) &&
         (at == std::string_view::npos || NodeMatches(pattern.substr(at + 1), node));
}

std::vector<std::string> SplitAddresses(std::string_view addresses) {
  std::vector<std::string> all = absl::StrSplit(Absl(addresses), ',');
  for (std::string& address : all) absl::StripAsciiWhitespace(&address);
  return all;
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(Absl(text.substr(0, kMaxQuotedLength))),
                      text.size() > kMaxQuotedLength ? "...\"" : "\"");
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (absl::ascii_tolower(from) == absl::ascii_tolower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string DidYouMean(std::string_view name, const std::vector<std::string>& known) {
  if (name.size() > kMaxMethodLength) return "";
  size_t best = std::max<size_t>(2, name.size() / 3) + 1;
  std::string hint;
  for (const std::string& candidate : known) {
    if (const size_t distance = EditDistance(name, candidate); distance < best) {
      best = distance;
      hint = absl::StrCat("; did you mean ", Quoted(candidate), "?");
    }
  }
  return hint;
}

}  // namespace waybill::wire
