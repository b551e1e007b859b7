// Moves of partitions under load, while machines crash and links are cut.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/simulation/partition_network.h"
#include "tests/simulation/workflow_scenario.h"

namespace waybill::simulation {
namespace {

using testing::IsEmpty;

// What the disks of the old owner, the new one and a sender say of the move of partition 0.
std::string StepOfMove(PartitionNetwork& network) {
  const storage::PartitionedApplication source = network.RecordOf(0);
  const storage::Partition target = network.RecordOf(1).partitions(0);
  const storage::Partition sender = network.RecordOf(3).partitions(0);
  const storage::OutgoingTransfer& transfer = source.outgoing();
  const bool drains = transfer.phase() == storage::OutgoingTransfer::DRAIN;
  return absl::StrCat(
      source.has_outgoing() ? storage::OutgoingTransfer::Phase_Name(transfer.phase()) : "IDLE", " ",
      storage::Partition::Role_Name(target.role()), " / ", transfer.awaits_ready(),
      drains ? transfer.parts() : 0, source.partitions(0).has_leftovers(), source.partitions(0).send_epoch(),
      target.send_epoch(), sender.switching(), sender.send_epoch());
}

enum class MoveFault : uint8_t { kCrashOld, kCrashNew, kCrashBoth, kCutOld, kCutNew };

void Inject(MoveFault fault, PartitionNetwork& network) {
  const auto span = [&] { return network.world().Between(1, 600); };
  if (fault == MoveFault::kCrashOld || fault == MoveFault::kCrashBoth) network.Crash(0, span());
  if (fault == MoveFault::kCrashNew || fault == MoveFault::kCrashBoth) network.Crash(1, span());
  if (fault == MoveFault::kCutOld) network.Isolate(0, span());
  if (fault == MoveFault::kCutNew) network.Isolate(1, span());
}

// Each run has the same seed, and so is the same as the one before until its fault.
void InjectAtEachStep(MoveFault fault, uint64_t seed, std::set<std::string>& steps) {
  for (int fault_at = 1;; ++fault_at) {
    PartitionNetwork network(seed, {.partitions = 2, .nodes = {"n0", "n1"}});
    ASSERT_TRUE(network.RunUntil([&] { return network.HasSettled(); }));
    network.world().RunFor(1000);
    network.behaviour().retry_percent = 10;
    network.AddLoad(900, 120);
    network.world().RunFor(300);
    network.caller(3).Ask(PartitionNetwork::Move(0, 1));

    std::string step = StepOfMove(network);
    int seen = 0;
    for (int waited = 0; seen < fault_at && waited < 1500; ++waited) {
      network.world().RunFor(1);
      if (const std::string now = StepOfMove(network); std::exchange(step, now) != now) ++seen;
    }
    if (seen < fault_at) break;
    steps.insert(step.substr(0, step.find(" /")));
    Inject(fault, network);
    ASSERT_THAT(network.Finish(), IsEmpty()) << "with the fault at step " << fault_at << ", " << step;
    ASSERT_EQ(network.List().partitions(0).owner(), "n1");
  }
}

class FaultAtEachStepTest : public testing::TestWithParam<MoveFault> {};

// Two steps can commit in the same millisecond, and then it takes another seed to come between them.
TEST_P(FaultAtEachStepTest, LosesDoublesAndReordersNothing) {
  const auto has_all =
      testing::IsSupersetOf({"OFFER NONE", "OFFER RECEIVING", "COPY RECEIVING", "COPIED RECEIVING",
                             "DRAIN RECEIVING", "IDLE RECEIVING", "IDLE IMPORTING", "IDLE ACTIVE"});
  std::set<std::string> steps;
  for (uint64_t round = 0; round < 8 && !testing::Matches(has_all)(steps); ++round)
    ASSERT_NO_FATAL_FAILURE(
        InjectAtEachStep(GetParam(), (5 * round) + static_cast<uint64_t>(GetParam()), steps));
  EXPECT_THAT(steps, has_all);
}

INSTANTIATE_TEST_SUITE_P(Faults, FaultAtEachStepTest,
                         testing::Values(MoveFault::kCrashOld, MoveFault::kCrashNew, MoveFault::kCrashBoth,
                                         MoveFault::kCutOld, MoveFault::kCutNew));

void InjectAnyFault(PartitionNetwork& network) {
  World& world = network.world();
  const int64_t node = world.Between(0, PartitionNetwork::kNodes - 1);
  const int64_t fault = world.Between(0, 4);
  if (fault == 0) network.Crash(node, world.Between(1, 1000));
  if (fault == 1) network.Isolate(node, world.Between(1, 1500));
  if (fault == 2) network.machine(node).disk().FailNextCommit();
  if (fault == 3) network.machine(node).StallDisk(world.Between(1, 500));
  if (fault == 4) network.worker(node % 3).Restart(/*silently=*/false);
}

// Returns the broken promises, and adds to the count of moves.
std::vector<std::string> SimulateMoves(uint64_t seed, uint64_t& moves,
                                       PlantedFault planted = PlantedFault::kNone) {
  constexpr Millis kSpan = 10'000;
  PartitionNetwork network(seed, {.partitions = 3,
                                  .is_chain = seed % 2 == 0,
                                  .holds_keys = seed % 3 != 0,
                                  .small_caches = seed % 5 < 2,
                                  .planted = planted});
  World& world = network.world();
  network.behaviour().retry_percent = 5;
  network.AddLoad(kSpan, 400);
  for (int i = 0; i < 60; ++i) {
    world.In(world.Between(0, kSpan), [&] {
      const int64_t partition = world.Between(0, 2);
      const admin::Request request = world.Chance(10)
                                         ? PartitionNetwork::Balance()
                                         : PartitionNetwork::Move(partition, world.Between(0, 2));
      network.caller(world.Between(0, PartitionNetwork::kNodes - 1)).Ask(request);
    });
  }
  for (int i = 0; i < 10; ++i) world.In(world.Between(0, kSpan), [&] { InjectAnyFault(network); });
  world.RunFor(kSpan);
  for (int node = 0; node < PartitionNetwork::kNodes; ++node) network.machine(node).disk().CancelFailure();
  std::vector<std::string> violations = network.Finish();
  const storage::PartitionedApplication record = network.RecordOf(0);
  for (const storage::Partition& partition : record.partitions()) moves += partition.epoch() - 1;
  return violations;
}

class RandomMovesTest : public testing::TestWithParam<uint64_t> {};

constexpr uint64_t kSeedsOfMoves = 10;

// With --gtest_random_seed=N, it tries other seeds.
uint64_t FirstSeed(uint64_t part) {
  return (static_cast<uint64_t>(GTEST_FLAG_GET(random_seed)) * 1000) + (part * kSeedsOfMoves);
}

TEST_P(RandomMovesTest, KeepEveryPromise) {
  uint64_t moves = 0;
  for (uint64_t seed = FirstSeed(GetParam()); seed < FirstSeed(GetParam() + 1); ++seed)
    ASSERT_THAT(SimulateMoves(seed, moves), IsEmpty()) << "seed " << seed;
  EXPECT_GT(moves, 5 * kSeedsOfMoves);
}

TEST_P(RandomMovesTest, TakeRunsAlong) {
  WorkflowCounts counts;
  for (uint64_t seed = FirstSeed(GetParam()); seed < FirstSeed(GetParam() + 1); ++seed)
    ASSERT_THAT(SimulateMovingWorkflows(seed, counts).violations, IsEmpty()) << "seed " << seed;
  EXPECT_GT(counts.moves, 50);
  EXPECT_GT(counts.completed, 50);
  EXPECT_GT(counts.cancelled_children, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomMovesTest, testing::Values(0, 1));

TEST(PlantedMoveFaultTest, AMissingFsyncIsCaught) {
  const auto is_caught = testing::Matches(testing::Contains(testing::HasSubstr("has committed")));
  uint64_t moves = 0;
  uint64_t seed = 0;
  while (seed < kSeedsOfMoves && !is_caught(SimulateMoves(seed, moves, PlantedFault::kSkipFsync))) ++seed;
  EXPECT_LT(seed, kSeedsOfMoves);
}

}  // namespace
}  // namespace waybill::simulation
