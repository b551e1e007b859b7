// Partitions on nodes that are restored, wiped or taken out.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "broker/storage/records/reader.h"
#include "broker/storage/store/rocksdb_store.h"
#include "broker/tools/repair/repair.h"
#include "tests/simulation/partition_network.h"
#include "tests/support/scratch_folder.h"

namespace waybill::simulation {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void CallEachKey(PartitionNetwork& network, int node, char kind = 'p') {
  for (int key = 0; key < PartitionNetwork::kKeys; ++key)
    network.Send(node, PartitionNetwork::KeyOf(key), kind);
}

uint64_t AcceptLossOn(PartitionNetwork& network, int owner) {
  admin::Request request = PartitionNetwork::Move(0, owner);
  request.mutable_move_partition()->set_accept_loss(true);
  return network.caller(3).AskAndWait(request).response().affected();
}

// The only partition is lost on `owner`.
void ExpectCallsToWaitForAnAdmin(PartitionNetwork& network, int owner) {
  ASSERT_TRUE(network.RunUntil([&] { return network.List(3).partitions(0).lost(); }));
  EXPECT_THAT(network.violations(), Contains(HasSubstr("waybill partition accept-loss Diary")));
  const int before = network.worker(owner).handled();
  for (int node = 0; node < PartitionNetwork::kNodes; ++node) CallEachKey(network, node);
  network.world().RunFor(15'000);
  EXPECT_EQ(network.worker(owner).handled(), before);
  EXPECT_THAT(network.caller(3).AskAndWait(PartitionNetwork::Move(0, 2)).error().message(),
              HasSubstr("accept the loss first"));

  EXPECT_EQ(AcceptLossOn(network, owner), 1U);
  network.Settle();
  EXPECT_EQ(AcceptLossOn(network, owner), 0U);
  network.world().RunFor(5000);
  EXPECT_EQ(network.worker(owner).handled() - before, PartitionNetwork::kNodes * PartitionNetwork::kKeys);
}

TEST(RestoredPartitionsTest, ANewOwnerFromBeforeTheMoveWaitsForAnAdmin) {
  PartitionNetwork network(1, {.partitions = 1});
  CallEachKey(network, 3);
  network.Settle();
  store::Batch backup = network.machine(1).disk().Copy();
  network.MoveNow(0, 1);
  network.Restore(1, std::move(backup));
  ExpectCallsToWaitForAnAdmin(network, 1);
}

TEST(RestoredPartitionsTest, AWipedFirstOwnerWaitsForAnAdmin) {
  PartitionNetwork network(2, {.partitions = 1});
  CallEachKey(network, 3);
  network.Settle();
  network.Isolate(0, 2000);
  network.Restore(0, {});
  ExpectCallsToWaitForAnAdmin(network, 0);
}

TEST(RestoredPartitionsTest, ANewOwnerThatLosesTheLastPartIsToldOfIt) {
  PartitionNetwork network(3, {.partitions = 1});
  CallEachKey(network, 3);
  network.Settle();
  store::Batch backup = network.machine(1).disk().Copy();
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  while (network.RecordOf(0).outgoing().phase() != storage::OutgoingTransfer::DRAIN)
    network.world().RunFor(1);
  network.Restore(1, std::move(backup));
  ExpectCallsToWaitForAnAdmin(network, 1);
}

TEST(RestoredPartitionsTest, AnOldOwnerFromBeforeTheMoveGivesThePartitionUp) {
  PartitionNetwork network(4, {.partitions = 1});
  CallEachKey(network, 3);
  network.Settle();
  store::Batch backup = network.machine(0).disk().Copy();
  network.MoveNow(0, 1);
  network.Restore(0, std::move(backup));
  network.world().RunFor(15'000);
  network.Settle();
  EXPECT_THAT(network.violations(), Contains(HasSubstr("have moved on since")));

  for (int node = 0; node < PartitionNetwork::kNodes; ++node) CallEachKey(network, node);
  network.world().RunFor(5000);
  EXPECT_EQ(network.worker(1).handled(), PartitionNetwork::kNodes * PartitionNetwork::kKeys);
  EXPECT_THAT(network.StatesOf(PartitionNetwork::KeyOf(0)), ElementsAre(testing::Key("n1")));
}

// Each run takes the backup later in the move, and restores it soon after.
TEST(RestoredPartitionsTest, ABackupFromTheMiddleOfAMoveLosesNoStateUnannounced) {
  for (int run = 0; run < 16; ++run) {
    const int restored = run % 2;
    PartitionNetwork network(run, {.partitions = 1});
    CallEachKey(network, 3);
    network.Settle();
    network.caller(0).Ask(PartitionNetwork::Move(0, 1));
    network.world().RunFor(20 * run);
    store::Batch backup = network.machine(restored).disk().Copy();
    network.world().RunFor(network.world().Between(0, 150));
    network.Restore(restored, std::move(backup));
    network.world().RunFor(30'000);
    if (AcceptLossOn(network, 1) == 1) continue;
    network.MoveNow(0, 1);
    ASSERT_TRUE(network.HasSettled()) << "run " << run;
    for (int key = 0; key < PartitionNetwork::kKeys; ++key)
      ASSERT_THAT(network.StatesOf(PartitionNetwork::KeyOf(key)), ElementsAre(testing::Key("n1")))
          << "run " << run;
  }
}

store::Batch RepairedCopyOf(const store::Batch& contents) {
  const test_support::ScratchFolder folder;
  EXPECT_EQ(store::OpenRocksDb(folder.PathOf("data")).value()->Commit(contents), absl::OkStatus());
  const repair::Report report = repair::Repair({.source = folder.PathOf("data")}).value();
  const records::Range all{.end = "\xff", .max_keys = SIZE_MAX, .max_bytes = SIZE_MAX};
  const auto page = records::ReadValues(*store::OpenRocksDb(report.folder).value(), all).value();
  return {page.items.begin(), page.items.end()};
}

TEST(RestoredPartitionsTest, AMoveGoesOnAfterARepairOfBothStores) {
  using Partition = storage::Partition;
  for (const Partition::Role role : {Partition::RECEIVING, Partition::IMPORTING}) {
    PartitionNetwork network(7, {.partitions = 1});
    for (const char kind : {'p', 'd', 'p'}) CallEachKey(network, 3, kind);
    network.Settle();
    network.caller(0).Ask(PartitionNetwork::Move(0, 1));
    for (int waited = 0; network.RecordOf(1).partitions(0).role() != role; ++waited) {
      ASSERT_LT(waited, 5000);
      network.world().RunFor(1);
    }
    for (const int node : {0, 1}) {
      network.Crash(node, 100);
      network.machine(node).disk().Replace(RepairedCopyOf(network.machine(node).disk().Copy()));
    }
    network.world().RunFor(5000);
    CallEachKey(network, 3);
    EXPECT_THAT(network.Finish(), testing::Each(HasSubstr("was wiped or restored")));
    EXPECT_EQ(network.List().partitions(0).owner(), "n1");
  }
}

std::string NeedFor(PartitionNetwork& network, const std::string& node) {
  network.world().RunFor(3000);
  const admin::PartitionMap map = network.List(0);
  return map.leaving_size() == 1 && map.leaving(0).node() == node ? map.leaving(0).waiting_for()
                                                                  : "not leaving";
}

TEST(LeavingNodeTest, SaysWhenItMayBeSwitchedOff) {
  PartitionNetwork network(5, {.partitions = 6});
  network.Settle();
  EXPECT_EQ(NeedFor(network, "n2"), "not leaving");
  network.Reload(6, {"n0", "n1"});
  EXPECT_THAT(NeedFor(network, "n2"), HasSubstr("it still has partitions"));

  network.Isolate(3, 10'000);
  CallEachKey(network, 3);
  wire::Message delayed;
  delayed.set_key("later");
  delayed.set_payload("p");
  delayed.set_delay_ms(40'000);
  network.caller(2).Queue(delayed);
  network.caller(0).Ask(PartitionNetwork::Balance());
  EXPECT_THAT(NeedFor(network, "n2"), HasSubstr(R"(node "n3" may still send through it)"));
  network.Settle();
  EXPECT_THAT(NeedFor(network, "n2"), HasSubstr("its queue \"partition/Diary/"));
  ASSERT_TRUE(network.RunUntil([&] { return NeedFor(network, "n2").empty(); }));

  network.Crash(2, 20'000);
  const int before = network.worker(0).handled() + network.worker(1).handled();
  EXPECT_EQ(before, PartitionNetwork::kKeys + 1);
  for (const int node : {0, 1, 3}) CallEachKey(network, node);
  network.world().RunFor(5000);
  EXPECT_EQ(network.worker(0).handled() + network.worker(1).handled() - before, 3 * PartitionNetwork::kKeys);
}

TEST(SubscriptionsOfPartitionsTest, OneThatDoesNotCountRaisesAnAlarm) {
  const auto subscribe_on_second = [](core::Settings& settings) {
    if (settings.node == "n1") settings.applications[0].add_subscribe("news.*");
  };
  PartitionNetwork network(6, {.configure = subscribe_on_second});
  network.world().RunFor(40'000);
  EXPECT_THAT(network.violations(), ElementsAre(HasSubstr(R"(until it also subscribes on node "n0")")));
}

}  // namespace
}  // namespace waybill::simulation
