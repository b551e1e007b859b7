#include "broker/core/common/alarms.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace waybill::core {
namespace {

TEST(AlarmsTest, ManyLaterAlarmsDoNotPushOutTheFirst) {
  Effects effects;
  Alarms alarms(effects);
  alarms.Raise("the store has lost a write");
  for (int i = 1; i <= 50; ++i) alarms.Raise(std::to_string(i));
  const std::vector<std::string> lines = alarms.Summary();
  ASSERT_EQ(lines.size(), 20U);
  EXPECT_EQ(lines.front(), "the store has lost a write");
  EXPECT_EQ(lines[10], "32 more alarms are in the log");
  EXPECT_EQ(lines.back(), "50");
}

TEST(AlarmsTest, OneThatWasLeftOutShowsOnceTheOthersHaveEnded) {
  Effects effects;
  Alarms alarms(effects);
  for (int i = 1; i <= 50; ++i) alarms.Raise(i == 25 ? "the store has lost a write" : std::to_string(i));
  for (int i = 1; i <= 50; ++i) alarms.Clear(std::to_string(i));
  EXPECT_EQ(alarms.Summary(), std::vector<std::string>{"the store has lost a write"});
}

}  // namespace
}  // namespace waybill::core
