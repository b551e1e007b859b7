#include "rpc/wire/units.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "rpc/wire/names.h"

namespace waybill::wire {
namespace {

// Errors in this file first hold only the cause; the public functions add the text.
absl::Status Because(absl::string_view cause) { return absl::InvalidArgumentError(cause); }

absl::Status Bad(absl::string_view what, std::string_view text, const absl::Status& cause) {
  return absl::InvalidArgumentError(absl::StrCat("bad ", what, " ", Quoted(text), ": ", cause.message()));
}

// Takes words and numbers off the front of a text, whatever their letter case and the spaces between.
class Scanner {
 public:
  explicit Scanner(std::string_view text)
      // Word processors and date formatters put no-break spaces before units.
      : text_(absl::StrReplaceAll(absl::AsciiStrToLower(Absl(text)),
                                  {{"\u00a0", " "}, {"\u202f", " "}, {"\u00b5", "u"}, {"\u03bc", "u"}})),
        rest_(absl::StripAsciiWhitespace(text_)) {}
  Scanner(const Scanner&) = delete;

  bool AtEnd() const { return rest_.empty(); }
  absl::string_view Digits() { return Advance(Count(absl::ascii_isdigit)); }
  absl::string_view Word() { return Advance(Count(absl::ascii_isalpha)); }
  absl::string_view PeekWord() const { return rest_.substr(0, Count(absl::ascii_isalpha)); }
  bool Take(absl::string_view prefix) { return absl::ConsumePrefix(&rest_, prefix); }
  void Skip(absl::string_view any_of) { Advance(std::min(rest_.find_first_not_of(any_of), rest_.size())); }
  void SkipSpaces() { Skip(" \t"); }

 private:
  size_t Count(bool (*wanted)(unsigned char)) const {
    return std::ranges::find_if_not(rest_, wanted) - rest_.begin();
  }
  absl::string_view Advance(size_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  const std::string text_;
  absl::string_view rest_;
};

// Durations and sizes.

struct Unit {
  const char* spellings;
  uint64_t factor;
};

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kDay = 86'400 * kSecond;
constexpr uint64_t kMaxNanoseconds = 36'525 * kDay;

struct Measure {
  std::initializer_list<Unit> units;
  const char* advice;
};

constexpr Measure kDurations{{{"ns nanosecond nanoseconds", 1},
                              {"us microsecond microseconds", 1'000},
                              {"ms msec msecs millisecond milliseconds", 1'000'000},
                              {"s sec secs second seconds", kSecond},
                              {"m min mins minute minutes", 60 * kSecond},
                              {"h hr hrs hour hours", 3'600 * kSecond},
                              {"d day days", kDay},
                              {"w week weeks", 7 * kDay}},
                             "use ms, s, m, h, d or w, as in 30s or 1h30m"};

constexpr Measure kSizes{{{" b byte bytes", 1},  // The leading space allows no unit at all.
                          {"kb", 1'000},
                          {"mb", 1'000'000},
                          {"gb", 1'000'000'000},
                          {"tb", 1'000'000'000'000},
                          {"kib ki", uint64_t{1} << 10},
                          {"mib mi", uint64_t{1} << 20},
                          {"gib gi", uint64_t{1} << 30},
                          {"tib ti", uint64_t{1} << 40}},
                         "use B, kB, MB, GB, TB (powers of 1,000) or KiB, MiB, GiB, TiB, as in 64MiB"};

bool IsAmong(absl::string_view word, const char* words) {
  const auto each = absl::StrSplit(words, ' ');
  return std::find(each.begin(), each.end(), word) != each.end();
}

// "0.DIGITS" times `factor`, rounded down.
uint64_t FractionOf(absl::string_view digits, uint64_t factor) {
  uint64_t part = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit)
    part = (part + (*digit - '0') * factor) / 10;
  return part;
}

// A number and its unit, in the measure's smallest unit.
absl::StatusOr<absl::uint128> TakeAmount(Scanner& scanner, const Measure& measure) {
  if (scanner.Take("-")) return Because("it cannot be negative");
  const absl::string_view whole = scanner.Digits();
  const absl::string_view fraction = scanner.Take(".") ? scanner.Digits() : "";
  if (whole.empty() && fraction.empty())
    return Because(absl::StrCat("a number is missing; ", measure.advice));
  if (scanner.Take(",")) return Because("a comma has two readings; write 1.5 or 1500");
  uint64_t count = 0;
  if (!whole.empty() && !absl::SimpleAtoi(whole, &count)) return Because("it is too large");
  scanner.SkipSpaces();
  const absl::string_view word = scanner.Word();
  for (const Unit& unit : measure.units) {
    if (!IsAmong(word, unit.spellings)) continue;
    if (unit.factor == 1 && !fraction.empty()) return Because("it must be whole, or have a larger unit");
    return absl::uint128(count) * unit.factor + FractionOf(fraction, unit.factor);
  }
  return Because(
      absl::StrCat(word.empty() ? "the unit is missing; " : "the unit is unknown; ", measure.advice));
}

absl::StatusOr<absl::Duration> TakeDuration(Scanner& scanner) {
  absl::uint128 total = 0;
  do {
    const absl::StatusOr<absl::uint128> part = TakeAmount(scanner, kDurations);
    if (!part.ok()) return part.status();
    total += *part;
    if (total > kMaxNanoseconds) return Because("it is too large; the limit is 100 years");
    scanner.SkipSpaces();
  } while (!scanner.AtEnd());
  return absl::Nanoseconds(static_cast<int64_t>(total));
}

absl::StatusOr<uint64_t> TakeSize(Scanner& scanner) {
  const absl::StatusOr<absl::uint128> bytes = TakeAmount(scanner, kSizes);
  if (!bytes.ok()) return bytes.status();
  if (!scanner.AtEnd()) return Because("write one number and one unit, as in 64MiB");
  if (*bytes > std::numeric_limits<int64_t>::max()) return Because("it is too large");
  return static_cast<uint64_t>(*bytes);
}

// Times.

constexpr const char* kTimeAdvice = "write it as 2030-01-31T09:00:00Z, or as 2030-01-31 09:00 for local time";
constexpr const char* kWeekdays =
    "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday";
constexpr std::array kMonths{"january", "february", "march",     "april",   "may",      "june",
                             "july",    "august",   "september", "october", "november", "december"};

// -1, which no part of a time allows, unless there are one to four digits.
int Number(absl::string_view digits) {
  int number = 0;
  return digits.size() <= 4 && absl::SimpleAtoi(digits, &number) ? number : -1;
}

int MonthNamed(absl::string_view word) {
  const auto* const month = std::ranges::find_if(
      kMonths, [&](const char* name) { return word.size() >= 3 && absl::StartsWith(name, word); });
  return month == kMonths.end() ? -1 : static_cast<int>(month - kMonths.begin()) + 1;
}

absl::StatusOr<absl::CivilDay> Day(int year, int month, int day) {
  if (year < 0 || month < 0 || day < 0) return Because(kTimeAdvice);
  const absl::CivilDay date(year, month, day);
  if (date.month() != month || date.day() != day) return Because("there is no such day");
  return date;
}

absl::StatusOr<absl::CivilDay> DayBeforeYear(absl::string_view first, absl::string_view second, int year) {
  if (MonthNamed(first) > 0) return Day(year, MonthNamed(first), Number(second));
  if (MonthNamed(second) > 0) return Day(year, MonthNamed(second), Number(first));
  const auto [month, day] = std::minmax({Number(first), Number(second)});
  if (month > 0 && day <= 12 && month != day) {
    return Because(
        "either number could be the month; write the year, the month and the day, as in 2030-01-31");
  }
  return Day(year, month, day);
}

absl::string_view TakeDatePart(Scanner& scanner) {
  scanner.Skip(" -/.,");
  const absl::string_view digits = scanner.Digits();
  if (digits.empty()) return scanner.Word();
  if (IsAmong(scanner.PeekWord(), "st nd rd th")) scanner.Word();
  return digits;
}

absl::StatusOr<absl::CivilDay> TakeDate(Scanner& scanner) {
  if (IsAmong(scanner.PeekWord(), kWeekdays)) scanner.Word();
  const absl::string_view first = TakeDatePart(scanner);
  if (first.size() == 8 && absl::ascii_isdigit(first[0])) {
    return Day(Number(first.substr(0, 4)), Number(first.substr(4, 2)), Number(first.substr(6)));
  }
  const absl::string_view second = TakeDatePart(scanner);
  const absl::string_view third = TakeDatePart(scanner);
  if (first.size() == 4 && Number(first) >= 0) {
    return Day(Number(first), std::max(MonthNamed(second), Number(second)), Number(third));
  }
  if (third.size() == 4) return DayBeforeYear(first, second, Number(third));
  return Because(absl::StrCat("it needs a date with a four-digit year; ", kTimeAdvice));
}

// Hours, minutes and seconds from "9", "9:30", "09:30:15", "0930" or "093015".
std::vector<int> TakeClockFields(Scanner& scanner) {
  const absl::string_view digits = scanner.Digits();
  std::vector<int> fields;
  if (digits.size() == 4 || digits.size() == 6) {
    for (size_t i = 0; i < digits.size(); i += 2) fields.push_back(Number(digits.substr(i, 2)));
    return fields;
  }
  fields.push_back(Number(digits));
  while (fields.size() < 3 && scanner.Take(":")) fields.push_back(Number(scanner.Digits()));
  return fields;
}

absl::StatusOr<absl::Duration> TakeTimeOfDay(Scanner& scanner) {
  std::vector<int> fields = TakeClockFields(scanner);
  if (std::ranges::min(fields) < 0) return Because(kTimeAdvice);
  const absl::string_view fraction = scanner.Take(".") || scanner.Take(",") ? scanner.Digits() : "";
  // "9.30" means half past nine to some.
  if (fields.size() < 3 && !fraction.empty()) return Because("write the time with colons, as in 9:30");
  fields.resize(3);
  auto [hour, minute, second] = std::tuple(fields[0], fields[1], fields[2]);
  scanner.SkipSpaces();
  const bool afternoon = scanner.Take("pm") || scanner.Take("p.m.");
  const bool twelve_hours = afternoon || scanner.Take("am") || scanner.Take("a.m.");
  if (hour > (twelve_hours ? 12 : 23) || minute > 59 || second > 60)
    return Because("there is no such time of day");
  if (twelve_hours) hour = hour % 12 + (afternoon ? 12 : 0);
  return absl::Hours(hour) + absl::Minutes(minute) + absl::Seconds(second) +
         absl::Nanoseconds(FractionOf(fraction, kSecond));
}

absl::StatusOr<absl::TimeZone> TakeZone(Scanner& scanner, absl::TimeZone local) {
  scanner.SkipSpaces();
  if (scanner.AtEnd()) return local;
  const absl::string_view name = scanner.Word();
  if (!name.empty() && !IsAmong(name, "z utc gmt")) {
    return Because(
        "a zone's abbreviation can have several meanings; write Z, an offset such as +01:00, or a name such "
        "as Europe/Berlin");
  }
  if (scanner.AtEnd()) return absl::UTCTimeZone();
  const bool west = scanner.Take("-");
  if (!west && !scanner.Take("+")) return Because(kTimeAdvice);
  const std::vector<int> fields = TakeClockFields(scanner);
  const int hours = fields[0];
  const int minutes = fields.size() > 1 ? fields[1] : 0;
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59 || fields.size() > 2 || !scanner.AtEnd()) {
    return Because("write the zone's offset as in +01:00");
  }
  return absl::FixedTimeZone((west ? -60 : 60) * (hours * 60 + minutes));
}

// Such as "Europe/Berlin". It has no dot, since it becomes a path.
bool IsZoneName(absl::string_view word) {
  constexpr size_t kLongestZoneName = 64;
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("/_+-", c); };
  const size_t slash = word.find('/');
  return slash != absl::string_view::npos && slash > 0 && slash + 1 < word.size() &&
         word.size() <= kLongestZoneName && absl::ascii_isalpha(word[0]) &&
         absl::ascii_isalpha(word[slash + 1]) && std::ranges::all_of(word, is_allowed);
}

absl::StatusOr<absl::Time> TakeTime(Scanner& scanner, absl::TimeZone local) {
  const absl::StatusOr<absl::CivilDay> day = TakeDate(scanner);
  if (!day.ok()) return day.status();
  scanner.Skip(" ,_");
  if (IsAmong(scanner.PeekWord(), "t at")) scanner.Word();
  scanner.SkipSpaces();
  const bool has_clock = !scanner.AtEnd() && scanner.PeekWord().empty();
  const absl::StatusOr<absl::Duration> clock = has_clock ? TakeTimeOfDay(scanner) : absl::ZeroDuration();
  if (!clock.ok()) return clock.status();
  const absl::StatusOr<absl::TimeZone> zone = TakeZone(scanner, local);
  if (!zone.ok()) return zone.status();

  absl::Duration fraction;
  const int64_t seconds = absl::IDivDuration(*clock, absl::Seconds(1), &fraction);
  const absl::TimeZone::TimeInfo instant = zone->At(absl::CivilSecond(*day) + seconds);
  if (instant.kind != absl::TimeZone::TimeInfo::UNIQUE) {
    return Because("a change of the clocks skips or repeats that local time; add an offset such as +01:00");
  }
  return instant.pre + fraction;
}

}  // namespace

absl::StatusOr<absl::Duration> ParseDuration(std::string_view text) {
  if (absl::StripAsciiWhitespace(Absl(text)) == "0") return absl::ZeroDuration();
  Scanner scanner(text);
  const absl::StatusOr<absl::Duration> duration = TakeDuration(scanner);
  return duration.ok() ? duration : Bad("duration", text, duration.status());
}

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  Scanner scanner(text);
  const absl::StatusOr<uint64_t> size = TakeSize(scanner);
  return size.ok() ? size : Bad("size", text, size.status());
}

absl::StatusOr<absl::Time> ParseTime(std::string_view text, absl::TimeZone local) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(Absl(text));
  const absl::string_view zone = trimmed.substr(trimmed.rfind(' ') + 1);
  const bool has_zone = IsZoneName(zone);
  if (has_zone && !absl::LoadTimeZone(std::string(zone), &local))
    return Bad("time", text, Because(absl::StrCat("this machine knows no time zone ", zone)));
  Scanner scanner(has_zone ? text.substr(0, zone.data() - text.data()) : text);
  const absl::StatusOr<absl::Time> time = TakeTime(scanner, local);
  return time.ok() ? time : Bad("time", text, time.status());
}

}  // namespace waybill::wire
