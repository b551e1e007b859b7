#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/simulation/schedule_scenario.h"

namespace waybill::simulation {
namespace {

constexpr uint64_t kScheduleSeeds = 40;

class SimulatedSchedulesTest : public testing::TestWithParam<uint64_t> {};

TEST_P(SimulatedSchedulesTest, EachFiringHappensOnceThroughEveryFault) {
  uint64_t started = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
  uint64_t missed = 0;
  int crashes = 0;
  int full_disks = 0;
  for (uint64_t seed = GetParam(); seed < GetParam() + kScheduleSeeds; ++seed) {
    const ScheduleReport run = SimulateSchedules(seed);
    ASSERT_THAT(run.report.violations, testing::IsEmpty()) << "seed " << seed;
    started += run.counts.started();
    failed += run.counts.failed();
    skipped += run.counts.skipped();
    missed += run.counts.missed();
    crashes += run.report.crashes;
    full_disks += run.report.full_disks;
  }
  EXPECT_GT(started, 5000);
  EXPECT_GT(failed, 100);
  EXPECT_GT(skipped, 100);
  EXPECT_GT(missed, 100);
  EXPECT_GT(crashes, 200);
  EXPECT_GT(full_disks, 10);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SimulatedSchedulesTest, testing::Values(0, 40, 80));

TEST(PlantedScheduleFaultTest, AMissingFsyncFiresTwice) {
  const auto is_caught = testing::Matches(testing::Contains(testing::HasSubstr("fired twice")));
  uint64_t seed = 0;
  while (seed < kScheduleSeeds &&
         !is_caught(SimulateSchedules(seed, PlantedFault::kSkipFsync).report.violations))
    ++seed;
  EXPECT_LT(seed, kScheduleSeeds);
}

}  // namespace
}  // namespace waybill::simulation
