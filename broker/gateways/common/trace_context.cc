#include "broker/gateways/common/trace_context.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace waybill::gateway {
namespace {

constexpr size_t kMaxStateMembers = 32;
constexpr size_t kMaxStateKeyOrValueBytes = 256;

bool IsLowerHex(absl::string_view field, size_t digits) {
  return field.size() == digits && field.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

bool IsTraceId(absl::string_view field, size_t digits) {
  return IsLowerHex(field, digits) && field.find_first_not_of('0') != absl::string_view::npos;
}

// VERSION-TRACE_ID-PARENT_ID-FLAGS. Only a version after 00 may have further fields.
bool IsValidTraceParent(absl::string_view text) {
  const std::vector<absl::string_view> fields = absl::StrSplit(text, '-');
  if (fields.size() < 4 || !std::ranges::all_of(text, absl::ascii_isgraph)) return false;
  const absl::string_view version = fields[0];
  return IsLowerHex(version, 2) && version != "ff" && IsTraceId(fields[1], 32) && IsTraceId(fields[2], 16) &&
         IsLowerHex(fields[3], 2) && (version != "00" || fields.size() == 4);
}

bool IsValidStateMember(absl::string_view key, absl::string_view value) {
  const auto starts_key = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c); };
  const auto in_key = [&](char c) { return starts_key(c) || absl::StrContains("_-*/@", c); };
  const auto in_value = [](char c) { return absl::ascii_isprint(c) && c != '='; };
  const auto fits = [](absl::string_view part) {
    return !part.empty() && part.size() <= kMaxStateKeyOrValueBytes;
  };
  return fits(key) && fits(value) && starts_key(key.front()) && std::ranges::all_of(key, in_key) &&
         std::ranges::all_of(value, in_value);
}

// The members of all `tracestate` headers as one list, with the first of each key. Empty if one is invalid.
std::string TraceStateIn(const std::multimap<std::string, std::string>& headers) {
  std::vector<absl::string_view> members;
  std::set<absl::string_view> keys;
  for (auto [header, end] = headers.equal_range("tracestate"); header != end; ++header) {
    for (absl::string_view member : absl::StrSplit(header->second, ',', absl::SkipWhitespace())) {
      member = absl::StripAsciiWhitespace(member);
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(member, absl::MaxSplits('=', 1));
      if (!IsValidStateMember(parts.first, parts.second)) return "";
      if (keys.insert(parts.first).second) members.push_back(member);
    }
  }
  return members.size() <= kMaxStateMembers ? absl::StrJoin(members, ",") : "";
}

}  // namespace

Headers TraceContextIn(const std::multimap<std::string, std::string>& headers) {
  if (headers.count("traceparent") != 1) return {};
  const absl::string_view parent = absl::StripAsciiWhitespace(headers.find("traceparent")->second);
  if (!IsValidTraceParent(parent)) return {};
  Headers context{{"traceparent", std::string(parent)}};
  if (std::string state = TraceStateIn(headers); !state.empty())
    context.emplace("tracestate", std::move(state));
  return context;
}

}  // namespace waybill::gateway
