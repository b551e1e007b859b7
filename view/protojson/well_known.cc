#include "view/protojson/well_known.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "rpc/wire/names.h"

namespace waybill::view::protojson {
namespace {

constexpr absl::CivilSecond kEpoch(1970, 1, 1, 0, 0, 0);
constexpr int64_t kMinTimestamp = absl::CivilSecond(1, 1, 1, 0, 0, 0) - kEpoch;
constexpr int64_t kMaxTimestamp = absl::CivilSecond(9999, 12, 31, 23, 59, 59) - kEpoch;
constexpr int64_t kMaxDuration = 315'576'000'000;
constexpr int32_t kMaxNanos = 999'999'999;
constexpr size_t kNanoDigits = 9;

bool IsDigits(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// Reads a fraction such as ".25", or an empty text, as nanoseconds. Digits past the ninth must be zeros.
std::optional<int32_t> ParseNanos(absl::string_view text) {
  if (text.empty()) return 0;
  if (!absl::ConsumePrefix(&text, ".") || !IsDigits(text)) return std::nullopt;
  if (text.find_first_not_of('0', kNanoDigits) != absl::string_view::npos) return std::nullopt;
  int32_t nanos = 0;
  for (size_t i = 0; i < kNanoDigits; ++i) nanos = nanos * 10 + (i < text.size() ? text[i] - '0' : 0);
  return nanos;
}

std::string FormatNanos(int32_t nanos) {
  std::string fraction = absl::StrFormat(".%09d", nanos);
  while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
  return nanos == 0 ? "" : fraction;
}

// Abseil pads no year to four digits, so this does not use its formatting.
std::string FormatDateTime(absl::CivilSecond time) {
  return absl::StrFormat("%04d-%02d-%02dT%02d:%02d:%02d", time.year(), time.month(), time.day(), time.hour(),
                         time.minute(), time.second());
}

// Abseil also reads looser forms and moves a leap second, so the time must format back to the text.
std::optional<absl::CivilSecond> ParseDateTime(absl::string_view text) {
  absl::CivilSecond time;
  if (!absl::ParseCivilTime(text, &time) || FormatDateTime(time) != text) return std::nullopt;
  return time;
}

// Reads "Z" or an offset such as "+02:00", as seconds ahead of UTC.
std::optional<int64_t> ParseUtcOffset(absl::string_view text) {
  if (text == "Z") return 0;
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative && !absl::ConsumePrefix(&text, "+")) return std::nullopt;
  const std::optional<absl::CivilSecond> time = ParseDateTime(absl::StrCat("1970-01-01T", text, ":00"));
  if (!time) return std::nullopt;
  return negative ? kEpoch - *time : *time - kEpoch;
}

absl::Status CheckTimestamp(SecondsAndNanos time) {
  if (time.seconds < kMinTimestamp || time.seconds > kMaxTimestamp || time.nanos < 0 ||
      time.nanos > kMaxNanos)
    return absl::InvalidArgumentError("must be a time in the years 1 to 9999");
  return absl::OkStatus();
}

bool IsCamelCasePath(absl::string_view path) {
  if (path == "*") return true;  // Many APIs use this for "every field".
  for (const absl::string_view name : absl::StrSplit(path, '.')) {
    if (name.empty() || !std::ranges::all_of(name, absl::ascii_isalnum)) return false;
  }
  return true;
}

std::string ToSnakeCase(absl::string_view path) {
  std::string snake;
  for (const char c : path) {
    if (absl::ascii_isupper(c)) snake += '_';
    snake += absl::ascii_tolower(c);
  }
  return snake;
}

std::string ToCamelCase(absl::string_view path) {
  std::string camel;
  for (size_t i = 0; i < path.size(); ++i) {
    if (path[i] != '_') camel += i > 0 && path[i - 1] == '_' ? absl::ascii_toupper(path[i]) : path[i];
  }
  return camel;
}

}  // namespace

absl::StatusOr<SecondsAndNanos> ParseTimestamp(std::string_view text) {
  const size_t fraction_at = std::min(std::string_view("2031-05-28T12:18:15").size(), text.size());
  const size_t offset_at = std::min(text.find_first_of("Z+-", fraction_at), text.size());
  const auto local = ParseDateTime(wire::Absl(text.substr(0, fraction_at)));
  const auto nanos = ParseNanos(wire::Absl(text.substr(fraction_at, offset_at - fraction_at)));
  const auto offset = ParseUtcOffset(wire::Absl(text.substr(offset_at)));
  if (!local || !nanos || !offset) {
    return absl::InvalidArgumentError(
        R"(must be a time that exists, such as "2031-05-28T12:18:15.5Z", with Z or an offset and at most 9 decimals)");
  }
  const SecondsAndNanos time{.seconds = *local - kEpoch - *offset, .nanos = *nanos};
  if (absl::Status valid = CheckTimestamp(time); !valid.ok()) return valid;
  return time;
}

absl::StatusOr<std::string> FormatTimestamp(SecondsAndNanos time) {
  if (absl::Status valid = CheckTimestamp(time); !valid.ok()) return valid;
  return absl::StrCat(FormatDateTime(kEpoch + time.seconds), FormatNanos(time.nanos), "Z");
}

absl::StatusOr<SecondsAndNanos> ParseDuration(std::string_view text) {
  absl::string_view number = wire::Absl(text);
  const int sign = absl::ConsumePrefix(&number, "-") ? -1 : 1;
  const bool has_unit = absl::ConsumeSuffix(&number, "s");
  const absl::string_view whole = number.substr(0, number.find('.'));
  const std::optional<int32_t> nanos = ParseNanos(number.substr(whole.size()));
  if (!has_unit || !IsDigits(whole) || !nanos)
    return absl::InvalidArgumentError(R"(must be seconds such as "1.5s", with at most 9 decimals)");
  int64_t seconds = 0;
  if (!absl::SimpleAtoi(whole, &seconds) || seconds > kMaxDuration)
    return absl::InvalidArgumentError(absl::StrCat("must be at most ", kMaxDuration, " seconds long"));
  return SecondsAndNanos{.seconds = sign * seconds, .nanos = sign * *nanos};
}

absl::StatusOr<std::string> FormatDuration(SecondsAndNanos duration) {
  const auto [seconds, nanos] = duration;
  const bool negative = seconds < 0 || nanos < 0;
  const bool positive = seconds > 0 || nanos > 0;
  if (seconds < -kMaxDuration || seconds > kMaxDuration || nanos < -kMaxNanos || nanos > kMaxNanos ||
      (negative && positive)) {
    return absl::InvalidArgumentError("is not a valid duration");
  }
  return absl::StrCat(negative ? "-" : "", std::abs(seconds), FormatNanos(std::abs(nanos)), "s");
}

absl::StatusOr<std::vector<std::string>> ParseFieldMask(std::string_view text) {
  std::vector<std::string> paths;
  if (text.empty()) return paths;
  for (const absl::string_view path : absl::StrSplit(wire::Absl(text), ',')) {
    if (!IsCamelCasePath(path))
      return absl::InvalidArgumentError(
          R"(must be paths in lowerCamelCase, such as "user.displayName,photo")");
    paths.push_back(ToSnakeCase(path));
  }
  return paths;
}

absl::StatusOr<std::string> FormatFieldMask(const std::vector<std::string>& paths) {
  std::string text;
  for (const std::string& path : paths) {
    const std::string camel = ToCamelCase(path);
    if (!IsCamelCasePath(camel) || ToSnakeCase(camel) != path)
      return absl::InvalidArgumentError("has a path that would not read back from lowerCamelCase");
    absl::StrAppend(&text, text.empty() ? "" : ",", camel);
  }
  return text;
}

}  // namespace waybill::view::protojson
