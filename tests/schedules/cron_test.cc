#include "broker/calendar/cron.h"

#include "broker/calendar/zones.h"
#include "tests/schedules/fixture.h"

namespace waybill::schedules_test {
namespace {

using calendar::Cron;
using calendar::LoadZone;

// 1 January 2030 is a Tuesday.
Texts TimesOf(const char* expression, int count, const char* zone = "",
              const char* after = "2030-01-01T00:00:00Z") {
  const Cron cron = Must(Cron::Parse(expression));
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime(absl::RFC3339_full, after, &time, nullptr));
  Texts times;
  while (std::ssize(times) < count) times.push_back(Minute(time = cron.Next(time, Must(LoadZone(zone)))));
  return times;
}

TEST(CronTest, TakesListsRangesAndSteps) {
  EXPECT_THAT(TimesOf("*/25 * * * *", 3), ElementsAre("01-01 00:25", "01-01 00:50", "01-01 01:00"));
  EXPECT_THAT(TimesOf("05 9-17/8,3 * * *", 3), ElementsAre("01-01 03:05", "01-01 09:05", "01-01 17:05"));
  EXPECT_THAT(TimesOf("50/5 0 * * *", 3), ElementsAre("01-01 00:50", "01-01 00:55", "01-02 00:50"));
  EXPECT_THAT(TimesOf("0 23-1 * * *", 3), ElementsAre("01-01 01:00", "01-01 23:00", "01-02 00:00"));
  EXPECT_THAT(TimesOf("0 0 31 * *", 2), ElementsAre("01-31 00:00", "03-31 00:00"));
  EXPECT_THAT(TimesOf("0 0 29 2 *", 2), ElementsAre("02-29 00:00", "02-29 00:00"));
}

TEST(CronTest, TakesSundayHoweverItIsWritten) {
  for (const char* text :
       {"0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "0 0 ? * Sunday", " 0\t0  * * sun\r\n", "@WEEKLY"})
    EXPECT_THAT(TimesOf(text, 2), ElementsAre("01-06 00:00", "01-13 00:00")) << text;
  for (const char* text : {"0 0 * * 6-7", "0 0 * * sat-sun", "0 0 * * 6,0"})
    EXPECT_THAT(TimesOf(text, 3), ElementsAre("01-05 00:00", "01-06 00:00", "01-12 00:00")) << text;
  EXPECT_EQ(TimesOf("0 0 * * Mon-Sun", 9), TimesOf("@daily", 9));
  EXPECT_THAT(TimesOf("0 0 1 Nov-FEB *", 3), ElementsAre("02-01 00:00", "11-01 00:00", "12-01 00:00"));
}

TEST(CronTest, EitherDayFieldIsEnoughWhenBothAreSet) {
  EXPECT_THAT(TimesOf("0 0 2 * fri", 3), ElementsAre("01-02 00:00", "01-04 00:00", "01-11 00:00"));
  EXPECT_THAT(TimesOf("0 0 */2 * fri", 2), ElementsAre("01-11 00:00", "01-25 00:00"));
}

TEST(CronTest, ASkippedTimeFiresOnceAfterTheGap) {
  EXPECT_THAT(TimesOf("30 2 * * *", 3, "Europe/Berlin", "2030-03-30T00:00:00Z"),
              ElementsAre("03-30 01:30", "03-31 01:00", "04-01 00:30"));
  EXPECT_THAT(TimesOf("*/30 * * * *", 3, "Europe/Berlin", "2030-03-31T00:15:00Z"),
              ElementsAre("03-31 00:30", "03-31 01:00", "03-31 01:30"));
  // Samoa left out 30 December 2011.
  EXPECT_THAT(TimesOf("0 12 * * *", 3, "Pacific/Apia", "2011-12-29T00:00:00Z"),
              ElementsAre("12-29 22:00", "12-30 10:00", "12-30 22:00"));
}

TEST(CronTest, ARepeatedTimeFiresOnce) {
  EXPECT_THAT(TimesOf("30 2 * * *", 2, "Europe/Berlin", "2030-10-27T00:00:00Z"),
              ElementsAre("10-27 00:30", "10-28 01:30"));
  EXPECT_THAT(TimesOf("30 2 * * *", 1, "Europe/Berlin", "2030-10-27T01:10:00Z"), ElementsAre("10-28 01:30"));
}

TEST(CronTest, RefusesWithTheReason) {
  for (const auto& [text, reason] :
       std::vector<std::pair<const char*, const char*>>{{"", "needs 5 fields"},
                                                        {"0 0 2 * * *", "for seconds"},
                                                        {"0 2 * * mon–fri", "not ASCII"},
                                                        {"0, 30 * * * *", "without spaces"},
                                                        {"60 * * * *", "minute \"60\" is not 0 to 59"},
                                                        {"0 24 * * *", "hour \"24\""},
                                                        {"0 0 0 * *", "day of the month \"0\""},
                                                        {"0 0 * 13 *", "month \"13\""},
                                                        {"0 0 * * 8", "day of the week \"8\""},
                                                        {"0 0 * * mo", "a name such as mon"},
                                                        {"0 0 L * *", "not supported"},
                                                        {"*/0 * * * *", "step"},
                                                        {"*/90 * * * *", "use `every`"},
                                                        {"1,,2 * * * *", "minute \"\""},
                                                        {"-1 * * * *", "minute"},
                                                        {"0 0 30 feb *", "never fire"},
                                                        {"@reboot", "shorthands"},
                                                        {"CRON_TZ=UTC 0 0 * * *", "`zone`"}}) {
    EXPECT_THAT(Cron::Parse(text), Fails(kInvalidArgument, reason)) << text;
  }
}

TEST(ZoneTest, TakesOnlyIanaNames) {
  for (const char* name : {"localtime", "/etc/localtime", "Europe/../UTC", "europe/berlin", "+02:00"})
    EXPECT_THAT(LoadZone(name), Fails(kInvalidArgument, "bad time zone")) << name;
  for (const char* name : {"Europe", "Mars/Olympus"})
    EXPECT_THAT(LoadZone(name), Fails(kInvalidArgument, "no time zone")) << name;
}

}  // namespace
}  // namespace waybill::schedules_test
