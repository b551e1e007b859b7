#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "tests/simulation/scenario.h"

namespace waybill::simulation {
namespace {

constexpr uint64_t kSeedsPerTest = 100;

class PromisesTest : public testing::TestWithParam<uint64_t> {};

TEST_P(PromisesTest, HoldThroughEveryFault) {
  Verdict total;
  for (uint64_t seed = GetParam(); seed < GetParam() + kSeedsPerTest; ++seed) {
    const Verdict verdict = Simulate(seed);
    ASSERT_THAT(verdict.violations, testing::IsEmpty()) << "replay it with: simulate " << seed;
    total.nodes = std::max(total.nodes, verdict.nodes);
    total.handled += verdict.handled;
    total.dead_letters += verdict.dead_letters;
    total.refusals += verdict.refusals;
    total.crashes += verdict.crashes;
    total.alarms += verdict.alarms;
  }
  // A run in which nothing happens keeps every promise too.
  EXPECT_GE(total.nodes, 5);
  EXPECT_GT(total.handled, 15'000);
  EXPECT_GT(total.dead_letters, 500);
  EXPECT_GT(total.refusals, 500);
  EXPECT_GT(total.crashes, 500);
  EXPECT_GT(total.alarms, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, PromisesTest, testing::Values(0, 100, 200, 300, 400));

TEST(SimulationTest, ASeedDecidesTheWholeRun) {
  EXPECT_EQ(Simulate(7).fingerprint, Simulate(7).fingerprint);
  EXPECT_NE(Simulate(7).fingerprint, Simulate(8).fingerprint);
}

bool IsCaught(Sabotage sabotage, const std::string& as) {
  for (uint64_t seed = 0; seed < kSeedsPerTest; ++seed) {
    const auto says_so = [&](const std::string& violation) {
      return violation.find(as) != std::string::npos;
    };
    if (std::ranges::any_of(Simulate(seed, sabotage).violations, says_so)) return true;
  }
  return false;
}

TEST(PlantedFaultTest, AMissingFsyncLosesMessages) {
  EXPECT_TRUE(IsCaught(Sabotage::kSkipFsync, "was lost"));
}

TEST(PlantedFaultTest, UnsavedClientMarksDoubleMessages) {
  EXPECT_TRUE(IsCaught(Sabotage::kForgetClientMarks, "was doubled"));
}

TEST(PlantedFaultTest, UnsavedLinkMarksDoubleMessages) {
  EXPECT_TRUE(IsCaught(Sabotage::kForgetLinkMarks, "was doubled"));
}

TEST(PlantedFaultTest, UnsavedStampsForwardBeforeTheDisk) {
  EXPECT_TRUE(IsCaught(Sabotage::kForgetShipments, "before it was on disk"));
}

TEST(PlantedFaultTest, UnsavedAcknowledgementsCommitTwice) {
  EXPECT_TRUE(IsCaught(Sabotage::kForgetSettled, "was doubled"));
}

TEST(PlantedFaultTest, UnsavedStateBreaksAtomicity) {
  EXPECT_TRUE(IsCaught(Sabotage::kForgetState, "in the state of"));
}

TEST(PlantedFaultTest, ASwapBreaksTheOrderOfAKey) {
  EXPECT_TRUE(IsCaught(Sabotage::kReorder, "of the same key"));
}

}  // namespace
}  // namespace waybill::simulation
