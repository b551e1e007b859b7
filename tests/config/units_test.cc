#include "rpc/wire/units.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

namespace waybill::wire {
namespace {

using testing::HasSubstr;

// Each text, and words that its error must hold.
void ExpectRefusals(const auto& parse, const std::map<std::string, std::string>& causes) {
  for (const auto& [text, cause] : causes) {
    const absl::Status status = parse(text).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << text;
    EXPECT_THAT(status.ToString(), HasSubstr(cause)) << text;
  }
}

TEST(DurationTest, ReadsTheUsualSpellings) {
  const std::map<std::string, absl::Duration> spellings{{"0", absl::ZeroDuration()},
                                                        {"5s", absl::Seconds(5)},
                                                        {" 5S\r\n", absl::Seconds(5)},
                                                        {"1h30m", absl::Minutes(90)},
                                                        {"1 Hour 30 min", absl::Minutes(90)},
                                                        {"1.5h", absl::Minutes(90)},
                                                        {"2d", absl::Hours(48)},
                                                        {"1w", absl::Hours(168)},
                                                        {"500 ms", absl::Milliseconds(500)},
                                                        {".5s", absl::Milliseconds(500)},
                                                        {"500\u00a0MS", absl::Milliseconds(500)},
                                                        {"7\u00b5s", absl::Microseconds(7)}};
  for (const auto& [text, duration] : spellings) EXPECT_EQ(ParseDuration(text).value(), duration) << text;
}

TEST(DurationTest, NamesWhatIsWrong) {
  ExpectRefusals(ParseDuration, {{"30", R"(bad duration "30": the unit is missing)"},
                                 {"1h30", "unit is missing"},
                                 {"", "number is missing"},
                                 {"5s!", "number is missing"},
                                 {"1 month", "unit is unknown"},
                                 {"-5s", "negative"},
                                 {"1,5s", "comma"},
                                 {"36526d", "too large"},
                                 {"18446744073709551615w", "too large"},
                                 {"18446744073709551616ns", "too large"}});
}

TEST(SizeTest, ReadsTheUsualSpellings) {
  const std::map<std::string, uint64_t> spellings{
      {"0", 0},           {"4096", 4096},        {"12 bytes", 12}, {"64MiB", 64 << 20}, {"64 mib ", 64 << 20},
      {"64Mi", 64 << 20}, {"10 MB", 10'000'000}, {"1.5KiB", 1536}, {"2TiB", 2ULL << 40}};
  for (const auto& [text, size] : spellings) EXPECT_EQ(ParseSize(text).value(), size) << text;
}

TEST(SizeTest, NamesWhatIsWrong) {
  ExpectRefusals(ParseSize, {{"64M", "powers of 1,000"},
                             {"", "number is missing"},
                             {"-1", "negative"},
                             {"1,024", "comma"},
                             {"1.024", "must be whole"},
                             {"1 024", "one number"},
                             {"9223372036854775808", "too large"},
                             {"16777216TiB", "too large"}});
}

absl::StatusOr<absl::Time> ParseTwoHoursEast(std::string_view text) {
  return ParseTime(text, absl::FixedTimeZone(2 * 3600));
}

TEST(TimeTest, ReadsTheUsualSpellings) {
  const absl::Time evening = absl::FromCivil(absl::CivilMinute(2030, 1, 31, 19, 30), absl::UTCTimeZone());
  for (const char* text : {"2030-01-31T19:30:00Z", "2030-01-31t19:30:00.000z", "2030-01-31 19:30 UTC",
                           "2030-01-31T20:30:00+01:00", "2030-01-31 14:00:00 -0530", "2030-01-31 20:30 GMT+1",
                           "20300131T193000Z", "2030-01-31T21:30:00", " 2030/1/31 21:30\r\n",
                           "31.01.2030 21:30", "01/31/2030 9:30 PM", "31-Jan-2030 21:30",
                           "January 31st, 2030 at 9:30\u202fpm", "Thu, 31 Jan 2030 19:30:00 GMT"}) {
    EXPECT_EQ(ParseTwoHoursEast(text), absl::StatusOr<absl::Time>(evening)) << text;
  }
  EXPECT_EQ(ParseTwoHoursEast("2030-01-31T19:30:00.25Z").value(), evening + absl::Milliseconds(250));
  EXPECT_EQ(ParseTwoHoursEast("2030-02-01").value(), evening + absl::Minutes(150));
  EXPECT_EQ(ParseTwoHoursEast("2030-02-01 12am").value(), evening + absl::Minutes(150));
}

TEST(TimeTest, NamesWhatIsWrong) {
  ExpectRefusals(ParseTwoHoursEast, {{"01/02/2030 09:00", "either number could be the month"},
                                     {"31/01/30", "four-digit year"},
                                     {"09:00", "four-digit year"},
                                     {"", "four-digit year"},
                                     {"2030-02-30", "no such day"},
                                     {"2030-13-01", "no such day"},
                                     {"2030-01-31 25:00", "no such time"},
                                     {"2030-01-31 13:00 pm", "no such time"},
                                     {"2030-01-31 9.30", "colons"},
                                     {"2030-01-31 09:00 CST", "several meanings"},
                                     {"2030-01-31 09:00 Europe/Berlni", "no time zone Europe/Berlni"},
                                     {"2030-01-31 09:00 +25:00", "offset"},
                                     {"2030-01-31 09:00 7", "write it as"}});
}

TEST(TimeTest, RefusesLocalTimesThatTheClocksSkipOrRepeat) {
  absl::TimeZone berlin;
  ASSERT_TRUE(absl::LoadTimeZone("Europe/Berlin", &berlin));
  EXPECT_EQ(ParseTime("2030-07-01 09:00 Europe/Berlin", absl::UTCTimeZone()).value(),
            ParseTime("2030-07-01T07:00Z", absl::UTCTimeZone()).value());
  ExpectRefusals(
      [&](std::string_view text) { return ParseTime(text, berlin); },
      {{"2024-03-31 02:30", "change of the clocks"}, {"2024-10-27 02:30", "change of the clocks"}});
  EXPECT_EQ(ParseTime("2024-07-01 12:00", berlin).value(), ParseTime("2024-07-01T10:00Z").value());
}

}  // namespace
}  // namespace waybill::wire
