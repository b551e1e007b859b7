#include "broker/core/common/alarms.h"

#include <string>

#include "gtest/gtest.h"

namespace waybill::core {
namespace {

TEST(AlarmsTest, ManyLaterAlarmsDoNotPushOutTheFirst) {
  Effects effects;
  Alarms alarms(effects);
  alarms.Raise("the store has lost a write");
  for (int i = 1; i <= 50; ++i) alarms.Raise(std::to_string(i));
  EXPECT_EQ(alarms.all().size(), 20U);
  EXPECT_EQ(alarms.all().front(), "the store has lost a write");
  EXPECT_EQ(alarms.all().back(), "50");
}

}  // namespace
}  // namespace waybill::core
