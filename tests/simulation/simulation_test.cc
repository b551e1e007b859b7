#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/simulation/scenario.h"

namespace waybill::simulation {
namespace {

constexpr uint64_t kSeedsPerTest = 100;

class PromisesTest : public testing::TestWithParam<uint64_t> {};

TEST_P(PromisesTest, HoldThroughEveryFault) {
  std::vector<Report> reports;
  for (uint64_t seed = GetParam(); seed < GetParam() + kSeedsPerTest; ++seed)
    ASSERT_THAT(reports.emplace_back(Simulate(seed)).violations, testing::IsEmpty())
        << "replay it with: simulate " << seed;

  // A run in which nothing happens keeps every promise too.
  const auto total = [&](int Report::* count) {
    int sum = 0;
    for (const Report& report : reports) sum += report.*count;
    return sum;
  };
  EXPECT_GE(std::ranges::max(reports, {}, &Report::nodes).nodes, 5);
  EXPECT_GT(total(&Report::handled), 15'000);
  EXPECT_GT(total(&Report::dead_letters), 500);
  EXPECT_GT(total(&Report::refusals), 500);
  EXPECT_GT(total(&Report::crashes), 500);
  EXPECT_GT(total(&Report::alarms), 0);
  EXPECT_GT(total(&Report::full_disks), 10);
  EXPECT_GT(total(&Report::back_pressure), 100);
  EXPECT_GT(total(&Report::purged), 10);
  EXPECT_GT(total(&Report::parked), 1000);
  EXPECT_GT(total(&Report::shared_payloads), 0);
  EXPECT_GT(total(&Report::continuations), 100);
  EXPECT_GT(total(&Report::undos), 100);
  EXPECT_GT(total(&Report::healthy_calls), 300);
  EXPECT_GT(total(&Report::spans), 5000);
  EXPECT_GT(total(&Report::new_release_calls), 500);
  EXPECT_GT(total(&Report::at_limit), 200);
  EXPECT_GT(total(&Report::debounced), 20);
  EXPECT_GT(total(&Report::fair_calls), 100);
}

INSTANTIATE_TEST_SUITE_P(Seeds, PromisesTest, testing::Values(0, 100, 200, 300, 400));

TEST(SimulationTest, ASeedDecidesTheWholeRun) {
  EXPECT_EQ(Simulate(7).fingerprint, Simulate(7).fingerprint);
  EXPECT_NE(Simulate(7).fingerprint, Simulate(8).fingerprint);
}

bool IsCaught(PlantedFault planted, const std::string& as) {
  const auto says_so = [&](const std::string& violation) { return violation.find(as) != std::string::npos; };
  for (uint64_t seed = 0; seed < 3 * kSeedsPerTest; ++seed) {
    if (std::ranges::any_of(Simulate(seed, planted).violations, says_so)) return true;
  }
  return false;
}

using enum PlantedFault;

TEST(PlantedFaultTest, AMissingFsyncLosesMessages) { EXPECT_TRUE(IsCaught(kSkipFsync, "was lost")); }

TEST(PlantedFaultTest, UnsavedClientMarksDoubleMessages) {
  EXPECT_TRUE(IsCaught(kForgetClientMarks, "was doubled"));
}

TEST(PlantedFaultTest, UnsavedLinkMarksDoubleMessages) {
  EXPECT_TRUE(IsCaught(kForgetLinkMarks, "was doubled"));
}

TEST(PlantedFaultTest, UnsavedShipmentsLoseMessages) { EXPECT_TRUE(IsCaught(kForgetShipments, "was lost")); }

TEST(PlantedFaultTest, UnsavedAcknowledgementsCommitTwice) {
  EXPECT_TRUE(IsCaught(kForgetSegmentStates, "was doubled"));
}

TEST(PlantedFaultTest, UnsavedStateBreaksAtomicity) {
  EXPECT_TRUE(IsCaught(kForgetState, "in the state of"));
}

TEST(PlantedFaultTest, UnsavedBlockedKeysBreakTheirOrder) {
  EXPECT_TRUE(IsCaught(kForgetBlockedKeys, "of the same key"));
}

TEST(PlantedFaultTest, UnsavedUsesLoseSharedPayloads) {
  EXPECT_TRUE(IsCaught(kForgetPayloadUses, "has lost messages"));
}

TEST(PlantedFaultTest, UnsavedUndosLetLateRequestsRun) {
  EXPECT_TRUE(IsCaught(kForgetUndos, "ran after its undo"));
}

TEST(PlantedFaultTest, AWrongCountOfFreeSpaceFillsTheDisk) {
  EXPECT_TRUE(IsCaught(kOverstateFreeSpace, "has filled its own disk"));
}

TEST(PlantedFaultTest, ASwapBreaksTheOrderOfAKey) { EXPECT_TRUE(IsCaught(kReorder, "of the same key")); }

}  // namespace
}  // namespace waybill::simulation
