// What the pause of a move waits for, and what goes on meanwhile.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <utility>

#include "broker/storage/records/keys.h"
#include "tests/simulation/partition_network.h"

namespace waybill::simulation {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

void HangIfAsked(const wire::Message& call, wire::Frame& answer) {
  if (call.payload() == "hang") answer.clear_outcomes();
}

void QueueCall(PartitionNetwork& network, int node, const std::string& key, std::string payload,
               Millis delay = 0) {
  wire::Message message;
  message.set_key(key);
  message.set_payload(std::move(payload));
  message.set_delay_ms(delay);
  network.caller(node).Queue(std::move(message));
}

std::function<void(core::Settings&)> QueueOfOneOn(const std::string& node) {
  return [node](core::Settings& settings) {
    if (settings.node == node) settings.applications[0].set_max_messages(1);
  };
}

bool IsDraining(PartitionNetwork& network) {
  return network.RecordOf(0).outgoing().phase() == storage::OutgoingTransfer::DRAIN;
}

// Each slow round of waiting is followed by another, up to three. A handler that hangs then is in the pause.
void PauseWithAHangingHandler(PartitionNetwork& network, ScriptedInstance& owner, int to = 1) {
  QueueCall(network, 0, network.KeyIn(0), "hang");
  network.world().RunFor(500);
  network.caller(0).Ask(PartitionNetwork::Move(0, to));
  for (int round = 1; round <= 3; ++round) {
    network.world().RunFor(3000);
    QueueCall(network, 0, network.KeyIn(0, round), "hang");
    network.world().RunFor(500);
    owner.EndOldestHandler();
  }
  ASSERT_TRUE(network.RunUntil([&] { return IsDraining(network); }));
}

TEST(PauseOfAMoveTest, DoesNotGrowWithWhatOtherPartitionsHave) {
  PartitionNetwork network(1, {.partitions = 2, .nodes = {"n0", "n1"}});
  network.Settle();
  network.MoveNow(1, 0);
  const std::string other = network.KeyIn(1);
  for (int i = 0; i < 10'000; ++i) QueueCall(network, 0, other, "timer", 1'000'000'000);
  QueueCall(network, 0, network.KeyIn(0), "p", 30'000);
  network.world().RunFor(5000);

  const uint64_t before = network.machine(0).disk().scanned_keys();
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  while (!IsDraining(network)) network.world().RunFor(1);
  const uint64_t at_pause = network.machine(0).disk().scanned_keys();
  network.Settle();
  EXPECT_GT(at_pause - before, 10'000U);
  EXPECT_LT(network.machine(0).disk().scanned_keys() - at_pause, 500U);
  network.world().RunFor(30'000);
  EXPECT_EQ(network.worker(1).handled(), 1);
}

std::vector<std::string> ListWarnings(PartitionNetwork& network) {
  admin::Request request;
  request.set_list_partitions(kDiary);
  const admin::Response response = network.caller(0).AskAndWait(request).response();
  return {response.warnings().begin(), response.warnings().end()};
}

std::vector<std::string> StatusWarnings(PartitionNetwork& network) {
  admin::Request request;
  request.mutable_status()->set_partition_totals(true);
  request.mutable_status()->set_only_partitioned(true);
  const admin::Response response = network.caller(0).AskAndWait(request).response();
  const auto& warnings = response.status().applications(0).warnings();
  return {warnings.begin(), warnings.end()};
}

TEST(PauseOfAMoveTest, ShowsInTheListAndTheStatus) {
  PartitionNetwork network(2, {.partitions = 1});
  network.Settle();
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  for (int waited = 0; network.RecordOf(0).partitions(0).handovers().empty(); ++waited) {
    ASSERT_LT(waited, 10'000);
    network.world().RunFor(1);
  }
  network.Crash(1, 60'000);
  network.world().RunFor(20'000);
  EXPECT_THAT(ListWarnings(network), testing::ElementsAre(HasSubstr("node \"n1\" cannot be reached"),
                                                          HasSubstr("partition 0 is paused until")));
  EXPECT_THAT(StatusWarnings(network), testing::Contains(HasSubstr("node n0 has paused partitions")));
}

TEST(PauseOfAMoveTest, WaitsToBeginWhileAHandlerHangs) {
  PartitionNetwork network(2, {.partitions = 1, .has_workers = false});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  network.AddInstance(1, HangIfAsked);
  QueueCall(network, 3, "stuck", "hang");
  network.Settle();
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  network.world().RunFor(20'000);
  QueueCall(network, 3, "other", "quick");
  network.world().RunFor(1000);
  EXPECT_THAT(old_owner.deliveries(), testing::ElementsAre("hang", "quick"));
  EXPECT_THAT(network.List(3).waiting_for(), HasSubstr("moves once the handler of call n3"));
  EXPECT_THAT(StatusWarnings(network),
              testing::ElementsAre(testing::StartsWith("partition 0 goes on running")));
  EXPECT_THAT(ListWarnings(network), testing::ElementsAre(HasSubstr("still runs while it is copied")));

  old_owner.EndOldestHandler();
  network.Settle();
  EXPECT_EQ(network.List(3).partitions(0).owner(), "n1");
  EXPECT_EQ(network.List(3).waiting_for(), "");
}

TEST(PauseOfAMoveTest, TakesAlongWhatWasStoredAfterItsRecordsWereListed) {
  PartitionNetwork network(8, {.partitions = 1, .has_workers = false});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  const ScriptedInstance& new_owner = network.AddInstance(1, HangIfAsked);
  QueueCall(network, 0, "stuck", "hang");
  network.Settle();
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  network.world().RunFor(3000);
  QueueCall(network, 0, "other", "timer", 30'000);
  network.world().RunFor(1000);
  old_owner.EndOldestHandler();
  network.Settle();
  network.Crash(0, 60'000);
  network.world().RunFor(30'000);
  EXPECT_THAT(new_owner.deliveries(), testing::ElementsAre("timer"));
}

TEST(PauseOfAMoveTest, ABacklogThatWaitsForItStopsNoOtherPartition) {
  PartitionNetwork network(
      3, {.partitions = 2, .nodes = {"n0", "n1"}, .small_caches = true, .has_workers = false});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  const ScriptedInstance& new_owner = network.AddInstance(1, HangIfAsked);
  network.Settle();
  network.MoveNow(1, 0);
  for (int i = 0; i < 60; ++i) QueueCall(network, 0, network.KeyIn(0, 10 + i), std::string(500, 'b'), 20'000);
  QueueCall(network, 0, network.KeyIn(1), "other", 21'000);
  PauseWithAHangingHandler(network, old_owner);
  network.world().RunFor(15'000);
  EXPECT_EQ(old_owner.deliveries().back(), "other");

  old_owner.EndOldestHandler();
  network.Settle();
  EXPECT_THAT(new_owner.deliveries(), SizeIs(60));
}

TEST(PauseOfAMoveTest, EndsOnADiskThatHasFilledMeanwhile) {
  PartitionNetwork network(4, {.partitions = 1, .has_workers = false, .disk_bytes = 64 * core::kMiB});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  network.AddInstance(1, HangIfAsked);
  network.Settle();
  PauseWithAHangingHandler(network, old_owner);
  network.machine(0).disk().Reclaim(/*urgent=*/true);
  network.machine(0).disk().LeaveFree(core::kMiB / 3);
  old_owner.EndOldestHandler();
  network.Settle();
  EXPECT_EQ(network.List(3).partitions(0).owner(), "n1");
}

TEST(PauseOfAMoveTest, EndsAlthoughTheNextOwnersQueueIsFull) {
  PartitionNetwork network(
      5, {.partitions = 2, .nodes = {"n0", "n1"}, .has_workers = false, .configure = QueueOfOneOn("n1")});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  const ScriptedInstance& new_owner = network.AddInstance(1, HangIfAsked);
  network.Settle();
  QueueCall(network, 1, network.KeyIn(1), "timer", 1'000'000'000);
  PauseWithAHangingHandler(network, old_owner);
  QueueCall(network, 3, network.KeyIn(0, 9), "ahead of the last part");
  network.world().RunFor(1000);
  old_owner.EndOldestHandler();
  network.Settle();
  EXPECT_THAT(new_owner.deliveries(), SizeIs(1));
  EXPECT_THAT(network.violations(), IsEmpty());
}

// The parts pass n1 on their way from n0 to n2.
void ExpectThatThePauseEndsBehindTheCallsOfARelay(const std::vector<int>& ring,
                                                  const std::string& leaf = "") {
  const auto configure = [&](core::Settings& settings) {
    QueueOfOneOn("n2")(settings);
    settings.links_are_proved = !leaf.empty();
    for (admin::NodeSettings& node : settings.nodes) node.set_leaf(node.name() == leaf);
  };
  PartitionNetwork network(9, {.partitions = 2,
                               .nodes = {"n0", "n2"},
                               .is_chain = ring.empty(),
                               .ring = ring,
                               .has_workers = false,
                               .configure = configure});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  const ScriptedInstance& new_owner = network.AddInstance(2, HangIfAsked);
  network.Settle();
  QueueCall(network, 2, network.KeyIn(1), "timer", 1'000'000'000);
  PauseWithAHangingHandler(network, old_owner, /*to=*/2);
  QueueCall(network, 1, network.KeyIn(1, 1), "ahead of the last part");
  network.world().RunFor(1000);
  EXPECT_THAT(new_owner.deliveries(), IsEmpty());
  old_owner.EndOldestHandler();
  EXPECT_TRUE(network.RunUntil([&] { return network.List(3).partitions(0).owner() == "n2"; }));

  network.world().RunFor(5000);
  QueueCall(network, 1, network.KeyIn(1, 2), "past the limit");
  network.world().RunFor(5000);
  EXPECT_THAT(new_owner.deliveries(), testing::ElementsAre("ahead of the last part"));
  EXPECT_THAT(network.violations(), IsEmpty());
}

TEST(PauseOfAMoveTest, EndsAlthoughTheFullQueueHoldsUpTheCallsOfANodeInBetween) {
  ExpectThatThePauseEndsBehindTheCallsOfARelay(/*ring=*/{});
}

// From n2, the way back to n0 leads through n4 and n3.
TEST(PauseOfAMoveTest, EndsAlthoughThatNodeIsNotOnThePathBack) {
  ExpectThatThePauseEndsBehindTheCallsOfARelay(/*ring=*/{0, 1, 5, 2, 4, 3});
}

TEST(PauseOfAMoveTest, EndsAlthoughAShorterPathLeadsThroughALeaf) {
  ExpectThatThePauseEndsBehindTheCallsOfARelay(/*ring=*/{0, 1, 3, 2, 4}, /*leaf=*/"n4");
}

TEST(CalledOffMoveTest, ItsLatePartsNeitherHoldUpTheNextMoveNorRaiseAnAlarm) {
  const auto change_state = [](const wire::Message& call, wire::Frame& answer) {
    answer.mutable_outcomes(0)->mutable_state()->set_value(call.payload());
    HangIfAsked(call, answer);
  };
  PartitionNetwork network(10, {.partitions = 3, .has_workers = false, .configure = QueueOfOneOn("n1")});
  ScriptedInstance& old_owner = network.AddInstance(0, change_state);
  for (const int node : {1, 2}) network.AddInstance(node, change_state);
  network.Settle();
  QueueCall(network, 1, network.KeyIn(1), "timer", 100'000);
  QueueCall(network, 0, network.KeyIn(0), "hang");
  network.world().RunFor(500);
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  network.world().RunFor(1000);
  QueueCall(network, 0, network.KeyIn(1, 1), "waits for room, ahead of the part");
  QueueCall(network, 0, network.KeyIn(0, 1), "makes a part");
  network.world().RunFor(1000);

  const auto move = [&](int to) {
    network.caller(0).Ask(PartitionNetwork::Move(0, to));
    network.world().RunFor(1000);
    if (to == 2) old_owner.EndOldestHandler();
    network.world().RunFor(10'000);
    EXPECT_EQ(network.List(3).partitions(0).owner(), PartitionNetwork::NameOf(to));
  };
  move(2);
  move(1);
  EXPECT_THAT(network.RecordOf(1).partitions(0).overtaken(), SizeIs(1));
  network.world().RunFor(100'000);
  EXPECT_THAT(network.RecordOf(1).partitions(0).overtaken(), IsEmpty());
  EXPECT_THAT(network.violations(), IsEmpty());
}

TEST(WaitingMoveTest, GoesOnAfterAResume) {
  PartitionNetwork network(12, {.partitions = 2, .nodes = {"n0", "n1"}, .configure = QueueOfOneOn("n1")});
  network.Settle();
  const auto pause_both = [&](bool paused) {
    admin::Request request;
    request.mutable_pause()->set_application(kDiary);
    request.mutable_pause()->set_paused(paused);
    for (const int node : {0, 1}) {
      request.set_node(PartitionNetwork::NameOf(node));
      EXPECT_EQ(network.caller(node).AskAndWait(request).error().message(), "");
    }
  };
  pause_both(true);
  for (int i = 0; i < 3; ++i) {
    QueueCall(network, 0, network.KeyIn(1), "p");
    network.world().RunFor(500);
  }
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  network.world().RunFor(2000);
  ASSERT_TRUE(network.RecordOf(0).outgoing().awaits_ready());
  pause_both(false);
  EXPECT_TRUE(network.RunUntil([&] { return network.List(3).partitions(0).owner() == "n1"; }));
}

uint64_t StoredMessagesOf(PartitionNetwork& network, int node, const std::string& queue) {
  storage::Queue record;
  record.ParseFromString(
      network.machine(node).disk().Get(records::Prefix(records::Kind::kQueue, queue)).value().value_or(""));
  return record.messages();
}

void SmallTransitOnOwners(core::Settings& settings) {
  if (settings.node != "n3") settings.transit_bytes = 10'000;
}

void QueueSlowly(PartitionNetwork& network, const std::string& key, int node = 3, int calls = 60) {
  for (int i = 0; i < calls; ++i) {
    QueueCall(network, node, key, std::string(1000, 'p'));
    network.world().RunFor(200);
  }
}

TEST(PauseOfAMoveTest, LimitsWhatWaitsForThePartition) {
  PartitionNetwork network(6, {.partitions = 1, .has_workers = false, .configure = SmallTransitOnOwners});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  const ScriptedInstance& new_owner = network.AddInstance(1, HangIfAsked);
  network.Settle();
  PauseWithAHangingHandler(network, old_owner);
  QueueSlowly(network, "other");
  EXPECT_THAT(StoredMessagesOf(network, 1, "partition/Diary/0/in"),
              testing::AllOf(testing::Gt(0U), testing::Lt(20U)));
  old_owner.EndOldestHandler();
  EXPECT_TRUE(network.RunUntil([&] { return new_owner.deliveries().size() == 60; }));
}

TEST(PauseOfAMoveTest, LimitsWhatARelayAddsWhileTheLastPartIsHeldUp) {
  const auto small_queues = [](core::Settings& settings) {
    SmallTransitOnOwners(settings);
    QueueOfOneOn("n2")(settings);
  };
  PartitionNetwork network(11, {.partitions = 2,
                                .nodes = {"n0", "n2"},
                                .is_chain = true,
                                .has_workers = false,
                                .configure = small_queues});
  ScriptedInstance& old_owner = network.AddInstance(0, HangIfAsked);
  network.AddInstance(2, HangIfAsked);
  network.Settle();
  const std::string key = network.KeyIn(1);
  QueueCall(network, 2, key, "hang");
  PauseWithAHangingHandler(network, old_owner, /*to=*/2);
  QueueSlowly(network, key, /*node=*/1, /*calls=*/12);
  old_owner.EndOldestHandler();
  while (StoredMessagesOf(network, 2, kDiary) == 1 && network.world().now() < 60'000)
    network.world().RunFor(1);
  network.Isolate(0, 60'000);
  QueueSlowly(network, key, /*node=*/1, /*calls=*/100);
  EXPECT_EQ(network.RecordOf(2).partitions(0).role(), storage::Partition::RECEIVING);
  EXPECT_THAT(StoredMessagesOf(network, 2, kDiary), testing::AllOf(testing::Gt(1U), testing::Lt(40U)));
}

TEST(PassingOnTest, ASenderWithoutTheSettingIsHeldBackWhileTheOwnerIsDown) {
  PartitionNetwork network(7, {.partitions = 0,
                               .addresses = {kDiary, kDiary, kDiary, "Diary@n1"},
                               .configure = SmallTransitOnOwners});
  for (int node = 0; node < 3; ++node) network.Reload(node, 1, {"n0", "n1"});
  network.Settle();
  network.Crash(0, 15'000);
  QueueSlowly(network, "order");
  EXPECT_THAT(StoredMessagesOf(network, 1, "Diary@n0/keyed"),
              testing::AllOf(testing::Gt(0U), testing::Lt(20U)));
  EXPECT_TRUE(network.RunUntil([&] { return network.worker(0).handled() == 60; }));
}

}  // namespace
}  // namespace waybill::simulation
