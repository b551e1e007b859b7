#include "broker/calendar/cron.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/names.h"

namespace waybill::calendar {
namespace {

constexpr size_t kMaxCronBytes = 512;

constexpr std::array kMonthNames = {"january", "february", "march",     "april",   "may",      "june",
                                    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array kWeekdayNames = {"sunday",   "monday", "tuesday", "wednesday",
                                      "thursday", "friday", "saturday"};

struct CronField {
  const char* name;
  int min;
  int max;
  // After so many values it starts again. The days of the week have eight numbers for seven values.
  int period;
  bool is_day = false;
  // From `min` on.
  std::span<const char* const> value_names{};
};

constexpr std::array<CronField, 5> kCronFields = {{{"minute", 0, 59, 60},
                                                   {"hour", 0, 23, 24},
                                                   {"day of the month", 1, 31, 31, true},
                                                   {"month", 1, 12, 12, false, kMonthNames},
                                                   {"day of the week", 0, 7, 7, true, kWeekdayNames}}};

constexpr std::array<std::pair<const char*, const char*>, 7> kShorthands = {{{"@hourly", "0 * * * *"},
                                                                             {"@daily", "0 0 * * *"},
                                                                             {"@midnight", "0 0 * * *"},
                                                                             {"@weekly", "0 0 * * 0"},
                                                                             {"@monthly", "0 0 1 * *"},
                                                                             {"@yearly", "0 0 1 1 *"},
                                                                             {"@annually", "0 0 1 1 *"}}};

bool HasBit(uint64_t bits, int value) { return ((bits >> value) & 1) != 0; }

std::string QuotedPart(absl::string_view text) { return wire::Quoted({text.data(), text.size()}); }

bool ReadDigits(absl::string_view text, int& number) {
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number);
}

absl::StatusOr<int> ReadFieldValue(const CronField& field, absl::string_view text) {
  constexpr size_t kShortestName = 3;
  if (int number = 0; ReadDigits(text, number) && number >= field.min && number <= field.max) return number;
  for (size_t i = 0; i < field.value_names.size(); ++i) {
    if (text.size() >= kShortestName && absl::StartsWithIgnoreCase(field.value_names[i], text))
      return field.min + static_cast<int>(i);
  }
  const bool is_extension = field.is_day && text.find_first_of("LlWw#") != absl::string_view::npos;
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", field.name, " ", QuotedPart(text), " is not ", field.min, " to ", field.max,
      field.value_names.empty() ? ""
                                : absl::StrCat(" or a name such as ", std::string(field.value_names[1], 3)),
      is_extension ? "; L, W and # are not supported" : ""));
}

// "*", "5" or "1-5". The last may be past the field's end, for a range such as "fri-mon".
absl::StatusOr<std::pair<int, int>> ReadFieldRange(const CronField& field, absl::string_view text,
                                                   bool has_step) {
  if (text == "*" || (text == "?" && field.is_day)) return std::pair(field.min, field.max);
  const size_t dash = text.find('-');
  const absl::StatusOr<int> first = ReadFieldValue(field, text.substr(0, dash));
  if (!first.ok()) return first.status();
  if (dash == absl::string_view::npos) return std::pair(*first, has_step ? field.max : *first);
  const absl::StatusOr<int> last = ReadFieldValue(field, text.substr(dash + 1));
  if (!last.ok()) return last.status();
  return std::pair(*first, *last < *first ? *last + field.period : *last);
}

absl::StatusOr<uint64_t> ReadCronField(const CronField& field, absl::string_view text) {
  uint64_t bits = 0;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const size_t slash = item.find('/');
    const bool has_step = slash != absl::string_view::npos;
    int step = 1;
    if (has_step && (!ReadDigits(item.substr(slash + 1), step) || step < 1 || step > field.period)) {
      return absl::InvalidArgumentError(absl::StrCat("the step in the ", field.name, " ", QuotedPart(item),
                                                     " is not 1 to ", field.period,
                                                     "; for any other interval, use `every`"));
    }
    const absl::StatusOr<std::pair<int, int>> range = ReadFieldRange(field, item.substr(0, slash), has_step);
    if (!range.ok()) return range.status();
    for (int value = range->first; value <= range->second; value += step)
      bits |= uint64_t{1} << (field.min + ((value - field.min) % field.period));
  }
  return bits;
}

absl::StatusOr<std::vector<absl::string_view>> SplitCronFields(absl::string_view text) {
  if (text.size() > kMaxCronBytes)
    return absl::InvalidArgumentError(absl::StrCat("it is longer than ", kMaxCronBytes, " bytes"));
  text = absl::StripAsciiWhitespace(text);
  for (const auto& [name, fields] : kShorthands) {
    if (absl::EqualsIgnoreCase(text, name)) text = fields;
  }
  if (absl::StartsWith(text, "@")) {
    return absl::InvalidArgumentError(
        "the shorthands are @hourly, @daily, @weekly, @monthly and @yearly; for an interval, use `every`");
  }
  if (!std::ranges::all_of(text, absl::ascii_isascii))
    return absl::InvalidArgumentError(
        "it has a character that is not ASCII, such as a long dash or a curly quote");
  if (absl::StrContains(text, "TZ=")) return absl::InvalidArgumentError("give the time zone as `zone`");
  std::vector<absl::string_view> fields = absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (fields.size() == kCronFields.size()) return fields;
  const char* hint = fields.size() > kCronFields.size()
                         ? "; leave out any command or year, and for seconds, use `every`"
                         : "";
  if (absl::StrContains(text, ", ")) hint = "; write a list without spaces";
  return absl::InvalidArgumentError(
      absl::StrCat("it needs 5 fields (minute, hour, day of the month, month and day of the week), and has ",
                   fields.size(), hint));
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(std::string_view text) {
  absl::StatusOr<Cron> cron = ParseFields(text);
  if (cron.ok()) return cron;
  return absl::InvalidArgumentError(
      absl::StrCat("bad cron expression ", wire::Quoted(text), ": ", cron.status().message()));
}

absl::StatusOr<Cron> Cron::ParseFields(std::string_view text) {
  const absl::StatusOr<std::vector<absl::string_view>> fields = SplitCronFields(wire::Absl(text));
  if (!fields.ok()) return fields.status();
  Cron cron;
  const std::array targets = {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_, &cron.weekdays_};
  for (size_t i = 0; i < targets.size(); ++i) {
    const absl::StatusOr<uint64_t> bits = ReadCronField(kCronFields[i], (*fields)[i]);
    if (!bits.ok()) return bits.status();
    *targets[i] = *bits;
  }
  // As in Vixie cron, a field that starts with a star counts as not set, even with a step.
  const auto is_set = [](absl::string_view field) { return field.front() != '*' && field.front() != '?'; };
  cron.either_day_ = is_set((*fields)[2]) && is_set((*fields)[4]);
  if (!cron.MatchesSomeDate())
    return absl::InvalidArgumentError("it would never fire, since none of its months has such a day");
  return cron;
}

// Over the years, each date falls on every day of the week.
bool Cron::MatchesSomeDate() const {
  constexpr int kLeapYear = 2000;
  for (int month = 1; month <= 12; ++month) {
    if (HasBit(months_, month) && absl::CivilDay(kLeapYear, month, std::countr_zero(days_)).month() == month)
      return true;
  }
  return either_day_;
}

bool Cron::MatchesDay(absl::CivilDay day) const {
  const bool by_date = HasBit(days_, day.day());
  // Abseil counts from Monday.
  const bool by_weekday = HasBit(weekdays_, (static_cast<int>(absl::GetWeekday(day)) + 1) % 7);
  return either_day_ ? by_date || by_weekday : by_date && by_weekday;
}

absl::CivilMinute Cron::FirstFrom(absl::CivilMinute time) const {
  while (true) {
    if (!HasBit(months_, time.month())) {
      time = absl::CivilMonth(time) + 1;
    } else if (!MatchesDay(absl::CivilDay(time))) {
      time = absl::CivilDay(time) + 1;
    } else if (!HasBit(hours_, time.hour()) || (minutes_ >> time.minute()) == 0) {
      time = absl::CivilHour(time) + 1;
    } else {
      return time + std::countr_zero(minutes_ >> time.minute());
    }
  }
}

absl::Time Cron::Next(absl::Time after, const absl::TimeZone& zone) const {
  absl::CivilMinute local = absl::ToCivilMinute(after, zone);
  while (true) {
    local = FirstFrom(local + 1);
    const absl::TimeZone::TimeInfo info = zone.At(local);
    const absl::Time time = info.kind == absl::TimeZone::TimeInfo::SKIPPED ? info.trans : info.pre;
    if (time > after) return time;
  }
}

}  // namespace waybill::calendar
