#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/simulation/workflow_scenario.h"

namespace waybill::simulation {
namespace {

constexpr uint64_t kWorkflowSeeds = 40;

class SimulatedWorkflowsTest : public testing::TestWithParam<uint64_t> {};

TEST_P(SimulatedWorkflowsTest, EachRunEndsExactlyRightThroughEveryFault) {
  WorkflowCounts counts;
  int crashes = 0;
  int full_disks = 0;
  for (uint64_t seed = GetParam(); seed < GetParam() + kWorkflowSeeds; ++seed) {
    const Report report = SimulateWorkflows(seed, counts);
    ASSERT_THAT(report.violations, testing::IsEmpty()) << "seed " << seed;
    crashes += report.crashes;
    full_disks += report.full_disks;
  }
  EXPECT_GT(counts.completed, 200);
  EXPECT_GT(counts.cancelled, 30);
  EXPECT_GT(counts.terminated, 30);
  EXPECT_GT(counts.restarted, 50);
  EXPECT_GT(counts.cancelled_children, 20);
  EXPECT_GT(counts.holds, 100);
  EXPECT_GT(counts.interruptions, 20);
  EXPECT_GT(counts.warm_turns, counts.cold_turns);
  EXPECT_GT(crashes, 80);
  EXPECT_GT(full_disks, 5);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SimulatedWorkflowsTest, testing::Values(0, 40));

TEST(PlantedWorkflowFaultTest, AMissingFsyncIsCaught) {
  const auto is_caught = testing::Matches(
      testing::Contains(testing::AnyOf(testing::HasSubstr("the starts of"), testing::HasSubstr("twice"))));
  WorkflowCounts counts;
  uint64_t seed = 0;
  while (seed < kWorkflowSeeds &&
         !is_caught(SimulateWorkflows(seed, counts, PlantedFault::kSkipFsync).violations))
    ++seed;
  EXPECT_LT(seed, kWorkflowSeeds);
}

}  // namespace
}  // namespace waybill::simulation
