// A caller that has missed its result can ask again, also on a full disk or after a step of the clock.
#include "tests/simulation/run_fixture.h"

namespace waybill::simulation {
namespace {

using testing::StartsWith;

constexpr Millis kMinute = 60'000;

class MissedResultTest : public RunTest {
 protected:
  wire::Id Finish(const std::string& key) { return Open(key, TurnBuilder().End("out")); }

  std::string Fetch(const wire::Id& call) {
    caller_.Await(call);
    return caller_.ResultOf(call);
  }

  void FillDisk() {
    machine_.disk().LeaveFree(core::kMiB * 3 / 4);
    world_.RunFor(5000);
    StatusOfFlow();
  }
};

TEST_F(MissedResultTest, AFullDiskErasesAFetchedResultOnlyAfterTwoMinutes) {
  world_.RunFor(10 * kMinute);
  const wire::Id asked_again = Finish("a");
  const wire::Id left = Finish("b");
  FillDisk();
  world_.RunFor(kMinute);
  EXPECT_EQ(Fetch(asked_again), "out");
  world_.RunFor(3 * kMinute);
  EXPECT_THAT(Fetch(left), StartsWith("NOT_FOUND"));
}

TEST_F(MissedResultTest, TheTimeCountsFromTheLastFetch) {
  const wire::Id call = Finish("a");
  world_.RunFor(10 * kMinute);
  EXPECT_EQ(Fetch(call), "out");
  FillDisk();
  world_.RunFor(kMinute);
  EXPECT_EQ(Fetch(call), "out");
}

TEST_F(MissedResultTest, AskingAgainForAnOldResultDoesNotKeepLaterOnes) {
  const wire::Id polled = Finish("a");
  const wire::Id later = Finish("b");
  ASSERT_EQ(Fetch(polled), "out");
  ASSERT_EQ(Fetch(later), "out");
  world_.RunFor(60 * kMinute);
  EXPECT_EQ(Fetch(polled), "out");
  FillDisk();
  EXPECT_THAT(Fetch(later), StartsWith("NOT_FOUND"));
}

TEST_F(MissedResultTest, TheTimeCountsAnewAfterARestart) {
  const wire::Id call = Finish("a");
  world_.RunFor(10 * kMinute);
  RestartBroker();
  FillDisk();
  EXPECT_EQ(Fetch(call), "out");
}

TEST_F(MissedResultTest, AStepOfTheClockJustBeforeACrashDoesNotCountAsTimeDown) {
  const wire::Id call = Finish("a");
  world_.RunFor(kMinute);
  machine_.SetWallOffset(absl::ToInt64Milliseconds(2 * machine_.settings().keep_results));
  world_.RunFor(1000);
  RestartBroker();
  EXPECT_EQ(Fetch(call), "out");
}

}  // namespace
}  // namespace waybill::simulation
