// What users and admins see of a partitioned application.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/partitions/partition_marks.h"
#include "rpc/wire/topics.h"
#include "tests/simulation/partition_network.h"

namespace waybill::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using Network = PartitionNetwork;

std::map<std::string, int> SharesOf(Network& network) {
  std::map<std::string, int> shares;
  const admin::PartitionMap map = network.List();
  for (const admin::PartitionMap::Partition& partition : map.partitions()) ++shares[partition.owner()];
  return shares;
}

void SendToEachKey(Network& network, int node, char kind = 'p') {
  for (int key = 0; key < Network::kKeys; ++key) network.Send(node, Network::KeyOf(key), kind);
}

std::string ErrorOf(Network& network, const admin::Request& request) {
  return network.caller(0).AskAndWait(request).error().message();
}

TEST(PartitionsTest, AKeyKeepsItsPartitionInEveryRelease) {
  std::vector<uint32_t> partitions;
  for (const char* key : {"a", "order-1", "order-2", "+15550100"})
    partitions.push_back(core::PartitionOfKey(key, 64));
  EXPECT_THAT(partitions, ElementsAre(28U, 54U, 13U, 35U));
}

TEST(PartitionsTest, GrowsAndShrinksUnderLoad) {
  Network network(1, {.partitions = 6, .nodes = {"n0"}});
  network.Settle();
  network.AddLoad(8000, 500);
  network.Reload(6, {"n0", "n1", "n2"});
  network.world().RunFor(1000);
  EXPECT_THAT(SharesOf(network), ElementsAre(Pair("n0", 6)));

  EXPECT_EQ(network.caller(3).AskAndWait(Network::Balance()).response().affected(), 4U);
  network.Settle();
  EXPECT_THAT(SharesOf(network), ElementsAre(Pair("n0", 2), Pair("n1", 2), Pair("n2", 2)));
  EXPECT_EQ(network.caller(3).AskAndWait(Network::Balance()).response().affected(), 0U);

  network.Reload(6, {"n1", "n2"});
  EXPECT_EQ(network.caller(3).AskAndWait(Network::Balance()).response().affected(), 2U);
  network.Settle();
  EXPECT_THAT(SharesOf(network), ElementsAre(Pair("n1", 3), Pair("n2", 3)));
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(PartitionsTest, DirectCallsWaitForAMoveAndSucceed) {
  Network network(2, {.partitions = 1});
  network.Settle();
  for (int i = 0; i < 200; ++i)
    network.world().In(3 * i, [&, i] { network.Send(i % 4, Network::KeyOf(i % 5), 'x'); });
  network.world().RunFor(50);
  network.caller(0).Ask(Network::Move(0, 1));
  EXPECT_THAT(network.Finish(), IsEmpty());
  for (int node = 0; node < Network::kNodes; ++node)
    EXPECT_THAT(network.caller(node).direct_calls(),
                testing::AllOf(testing::SizeIs(50), testing::Each(Pair(testing::_, true))));
  EXPECT_GT(network.worker(0).handled(), 0);
  EXPECT_GT(network.worker(1).handled(), 0);
}

TEST(PartitionsTest, ASenderThatWasAwayFollowsEveryMove) {
  Network network(3, {.partitions = 1});
  network.Settle();
  network.Isolate(3, 20'000);
  for (const int to : {1, 2, 0, 1}) {
    SendToEachKey(network, 3);
    network.caller(0).AskAndWait(Network::Move(0, to));
    network.world().RunFor(3000);
  }
  for (int i = 0; i < 300; ++i)
    network.world().In(8000 + (20 * i), [&] { network.Send(3, Network::KeyOf(0)); });
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_EQ(network.List(3).partitions(0).epoch(), 5U);
}

TEST(PartitionsTest, ASenderWaitsForItsCallsToAnOldOwnerThatIsDown) {
  Network network(18, {.partitions = 1});
  network.Settle();
  network.Isolate(3, 3000);
  SendToEachKey(network, 3);
  network.caller(0).Ask(Network::Move(0, 1));
  network.world().RunFor(2500);
  network.Crash(0, 20'000);
  ASSERT_TRUE(network.RunUntil([&] { return network.RecordOf(3).partitions(0).owner() == "n1"; }));
  SendToEachKey(network, 3);
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(PartitionsTest, ASecondClickAndBadMovesChangeNothing) {
  Network network(4, {});
  network.Settle();
  EXPECT_EQ(network.caller(3).AskAndWait(Network::Move(0, 0)).response().affected(), 0U);
  EXPECT_THAT(ErrorOf(network, Network::Move(4, 1)), HasSubstr("has the partitions 0 to 3"));
  EXPECT_THAT(ErrorOf(network, Network::Move(0, 3)), HasSubstr("is not among the `nodes`"));
  network.caller(2).Ask(Network::Move(0, 1));
  network.caller(3).Ask(Network::Move(0, 1));
  network.Settle();
  EXPECT_EQ(network.List().partitions(0).epoch(), 2U);

  network.Isolate(2, 5000);
  network.world().RunFor(1000);
  EXPECT_THAT(ErrorOf(network, Network::Move(0, 2)), HasSubstr("cannot be reached"));
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(PartitionsTest, AMoveToANodeThatStopsCanBeCalledOff) {
  Network network(5, {.partitions = 1});
  network.Settle();
  SendToEachKey(network, 3);
  network.world().RunFor(1000);
  network.caller(0).Ask(Network::Move(0, 1));
  while (network.RecordOf(0).outgoing().phase() != storage::OutgoingTransfer::COPY) network.world().RunFor(1);
  network.Crash(1, 10'000);
  SendToEachKey(network, 3);
  network.world().RunFor(2000);
  EXPECT_EQ(network.worker(0).handled(), 2 * Network::kKeys);
  EXPECT_EQ(network.List().partitions(0).moving_to(), "n1");

  EXPECT_EQ(network.caller(0).AskAndWait(Network::Move(0, 0)).response().affected(), 1U);
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_EQ(network.List().partitions(0).epoch(), 1U);
}

TEST(PartitionsTest, DeadLettersMoveAndStillHoldTheirKeys) {
  Network network(6, {.partitions = 1});
  network.Settle();
  for (const char kind : {'p', 'd', 'p', 'w', 'p'}) SendToEachKey(network, 3, kind);
  network.world().RunFor(500);
  network.caller(0).Ask(Network::Move(0, 2));
  network.Settle();
  network.world().RunFor(5000);
  EXPECT_EQ(network.worker(2).handled(), 0);
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_EQ(network.worker(2).handled(), 4 * Network::kKeys);
}

// A paused queue reads nothing, so it still has the keys in memory when they return.
TEST(PartitionsTest, DeadLettersThatReturnToAPausedNodeStillHoldTheirKeys) {
  Network network(6, {.partitions = 1});
  const auto pause = [&](bool paused) {
    admin::Request request;
    request.mutable_pause()->set_application(kDiary);
    request.mutable_pause()->set_paused(paused);
    ASSERT_FALSE(network.caller(0).AskAndWait(request).has_error());
  };
  network.Settle();
  for (const char kind : {'d', 'p', 'p'}) SendToEachKey(network, 3, kind);
  network.world().RunFor(2000);
  const int handled = network.worker(0).handled();
  pause(true);
  network.MoveNow(0, 2);
  network.MoveNow(0, 0);
  pause(false);
  network.world().RunFor(2000);
  EXPECT_EQ(network.worker(0).handled(), handled);
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(PartitionsTest, ANodeThatKnowsNothingOfPartitionsSendsThroughOneThatDoes) {
  Network network(7, {.partitions = 0, .addresses = {kDiary, kDiary, kDiary, "Diary@n1"}});
  for (int node = 0; node < 3; ++node) network.Reload(node, 4, {"n0", "n1", "n2"});
  network.Settle();
  for (int i = 0; i < 20; ++i) network.world().In(100 * i, [&] { SendToEachKey(network, 3); });
  for (int i = 0; i < 4; ++i)
    network.world().In(400 * i, [&, i] { network.caller(0).Ask(Network::Move(i, (i + 1) % 3)); });
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(PartitionsTest, AdminRequestsSeeOneApplication) {
  Network network(8, {});
  network.Settle();
  SendToEachKey(network, 3);
  network.world().RunFor(1000);

  admin::Request list;
  list.mutable_list_states()->set_application(kDiary);
  list.mutable_list_states()->set_limit(3);
  int states = 0;
  do {
    const admin::Response page = network.caller(3).AskAndWait(list).response();
    states += page.states_size();
    list.mutable_list_states()->set_cursor(page.cursor());
  } while (!list.list_states().cursor().empty());
  EXPECT_EQ(states, Network::kKeys);
  for (int key = 0; key < Network::kKeys; ++key) {
    list.mutable_list_states()->set_key(Network::KeyOf(key));
    EXPECT_EQ(network.caller(key % 4).AskAndWait(list).response().states_size(), 1);
  }

  const auto handled = [&] {
    return network.worker(0).handled() + network.worker(1).handled() + network.worker(2).handled();
  };
  admin::Request pause;
  pause.mutable_pause()->set_application(kDiary);
  for (const bool paused : {true, false}) {
    pause.mutable_pause()->set_paused(paused);
    EXPECT_FALSE(network.caller(3).AskAndWait(pause).has_error());
    network.world().RunFor(1000);
    SendToEachKey(network, 0);
    network.world().RunFor(1000);
    EXPECT_EQ(handled(), (paused ? 1 : 3) * Network::kKeys);
  }
}

TEST(PartitionsTest, EachEventIsHandledOnceByItsKeysOwner) {
  Network network(13, {.addresses = {kDiary, kDiary, kDiary, wire::kBrokerName}});
  for (int node = 0; node < Network::kNodes; ++node) {
    core::Settings settings = network.machine(node).settings();
    settings.applications[0].add_subscribe("news.*");
    network.machine(node).Reload(std::move(settings));
  }
  network.Settle();
  network.Isolate(0, 3000);
  wire::Message event;
  event.set_topic("news.today");
  event.set_payload("p");
  for (int key = 0; key < Network::kKeys; ++key) {
    event.set_key(Network::KeyOf(key));
    network.caller(3).Queue(event);
  }
  network.world().RunFor(2000);
  EXPECT_GT(network.worker(1).handled(), 0) << "events must not need the first node";
  network.world().RunFor(10'000);
  const admin::PartitionMap map = network.List();
  for (int key = 0; key < Network::kKeys; ++key) {
    const auto number = static_cast<int>(core::PartitionOfKey(Network::KeyOf(key), map.partitions_size()));
    EXPECT_THAT(network.StatesOf(Network::KeyOf(key)),
                ElementsAre(Pair(map.partitions(number).owner(), "p ")));
  }
}

TEST(PartitionsTest, AMoveToAFullDiskWaitsWhileThePartitionRuns) {
  Network network(15, {.partitions = 1, .disk_bytes = 64 * core::kMiB});
  network.Settle();
  network.machine(1).disk().LeaveFree(core::kMiB * 3 / 4);
  network.Isolate(1, 1);
  network.Settle();
  network.caller(0).Ask(Network::Move(0, 1));
  network.world().RunFor(3000);
  SendToEachKey(network, 3);
  network.world().RunFor(3000);
  EXPECT_EQ(network.worker(0).handled(), Network::kKeys);

  network.machine(1).disk().ReleaseForeignFiles();
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_EQ(network.List().partitions(0).owner(), "n1");
}

TEST(BecomingPartitionedTest, FullQueuesDoNotStopTheGathering) {
  Network network(16, {.partitions = 0});
  for (const char kind : {'d', 'p', 'p'}) {
    for (int key = 0; key < Network::kKeys; ++key) network.Send(key % 3, Network::KeyOf(key), kind);
  }
  network.world().RunFor(1500);
  for (int node = 0; node < Network::kNodes; ++node) {
    core::Settings settings = network.machine(node).settings();
    settings.applications[0].set_partitions(4);
    settings.applications[0].set_max_messages(1);
    network.machine(node).Reload(std::move(settings));
  }
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(BecomingPartitionedTest, OneNodeKeepsAllUntilItIsBalanced) {
  Network network(9, {.partitions = 0, .nodes = {"n1"}});
  network.AddLoad(2000, 200);
  network.world().RunFor(3000);
  network.Reload(6, {"n0", "n1", "n2"});
  network.AddLoad(4000, 200);
  network.Settle();
  EXPECT_THAT(SharesOf(network), ElementsAre(Pair("n1", 6)));
  EXPECT_EQ(network.caller(0).AskAndWait(Network::Balance()).response().affected(), 4U);
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(BecomingPartitionedTest, GathersTheKeysOfSeveralNodesThroughCrashes) {
  for (int seed = 0; seed < 12; ++seed) {
    Network network(seed, {.partitions = 0});
    for (const char kind : {'p', 'd', 'w', 'p'}) {
      for (int key = 0; key < Network::kKeys; ++key) network.Send(key % 3, Network::KeyOf(key), kind);
    }
    network.world().RunFor(1500);
    network.Reload(4, {"n0", "n1", "n2"});
    network.AddLoad(2000, 60);
    network.world().In(40 * seed, [&] { network.Crash(seed % 3, 300); });
    network.Settle();
    ASSERT_THAT(network.Finish(), IsEmpty()) << "seed " << seed;
  }
}

// Its earlier calls wait for a node that is cut off, while the other owners can be reached.
TEST(BecomingPartitionedTest, ALateSenderDoesNotOvertakeItsEarlierCalls) {
  Network network(17, {.partitions = 0, .addresses = {kDiary, kDiary, kDiary, "Diary@n1"}});
  for (int node = 0; node < 3; ++node) network.Reload(node, 6, {"n0", "n1", "n2"});
  network.Settle();
  network.Isolate(1, 4000);
  for (int round = 0; round < 3; ++round) SendToEachKey(network, 3);
  network.world().RunFor(1000);
  network.Reload(3, 6, {"n0", "n1", "n2"});
  for (int i = 0; i < 30; ++i) network.world().In(250 * i, [&] { SendToEachKey(network, 3); });
  network.world().RunFor(1000);
  EXPECT_THAT(network.List(3).waiting_for(), HasSubstr(R"(holds its calls until node "n1")"));
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(BecomingPartitionedTest, KeepsTheOrderOfCallsThatAreUnderWay) {
  for (int seed = 0; seed < 3; ++seed) {
    Network network(seed,
                    {.partitions = 0, .addresses = std::vector<std::string>(Network::kNodes, "Diary@n1")});
    network.world().RunFor(1000);
    for (int i = 0; i < 240; ++i)
      network.world().In(10 * i, [&, i] { network.Send(i % Network::kNodes, Network::KeyOf(i % 5)); });
    for (int node = 0; node < Network::kNodes; ++node)
      network.world().In(network.world().Between(500, 1000),
                         [&, node] { network.Reload(node, 4, {"n0", "n1", "n2"}); });
    network.world().In(400, [&] { network.Isolate(3, 1200); });
    network.world().In(1200, [&] { network.caller(0).Ask(Network::Balance()); });
    ASSERT_THAT(network.Finish(), IsEmpty()) << "seed " << seed;
  }
}

TEST(BecomingPartitionedTest, IsRefusedWhileAKeyHasStateOnTwoNodes) {
  Network network(10, {.partitions = 0});
  wire::Message call;
  call.set_key("twice");
  call.set_payload("p");
  for (const int node : {0, 2}) network.caller(node).Queue(call);
  network.world().RunFor(2000);
  network.Reload(4, {"n0", "n1", "n2"});
  SendToEachKey(network, 3);
  network.world().RunFor(2000);
  EXPECT_THAT(network.List(3).waiting_for(),
              HasSubstr(R"(the key "twice" has state or a run on both "n0" and "n2")"));
  EXPECT_THAT(network.StatesOf("twice"), testing::SizeIs(2));
  EXPECT_THAT(std::exchange(network.violations(), {}), ElementsAre(HasSubstr("cannot be partitioned")));

  admin::Request drop;
  drop.set_node("n2");
  drop.mutable_drop_state()->set_application(kDiary);
  drop.mutable_drop_state()->set_key("twice");
  EXPECT_EQ(ErrorOf(network, drop), "");
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_THAT(network.StatesOf("twice"), testing::SizeIs(1));
}

TEST(BecomingPartitionedTest, WaitsForEveryNodeAndCanBeTakenBack) {
  Network network(11, {.partitions = 0});
  network.Reload(0, 4, {"n0", "n1", "n2"});
  SendToEachKey(network, 0);
  network.world().RunFor(2000);
  EXPECT_THAT(network.List().waiting_for(), HasSubstr("node \"n1\" must be connected"));
  EXPECT_EQ(network.worker(0).handled(), 0);
  network.Reload(0, 0, {"n0", "n1", "n2"});
  network.world().RunFor(2000);
  EXPECT_EQ(network.worker(0).handled(), Network::kKeys);
}

TEST(BecomingPartitionedTest, ARouteThatWouldStrandStateIsAConcern) {
  Network network(12, {.partitions = 0, .nodes = {"n1"}});
  admin::Request request;
  request.set_stop_at_concerns(true);
  request.mutable_add_route()->set_name("elsewhere");
  request.mutable_add_route()->add_match()->set_to_application(kDiary);
  request.mutable_add_route()->add_to()->set_address("@n2");
  network.Send(0, "key");
  network.world().RunFor(2000);
  EXPECT_THAT(network.caller(0).AskAndWait(request).response().concerns(),
              ElementsAre(HasSubstr("has state on node \"n1\"")));
  request.mutable_add_route()->mutable_to(0)->set_address("@n1");
  EXPECT_THAT(network.caller(0).AskAndWait(request).response().concerns(), IsEmpty());
}

TEST(BecomingPartitionedTest, RemovingARouteThatLedToStateIsAConcern) {
  Network network(12, {.partitions = 0, .nodes = {"n1"}});
  admin::Request request;
  request.mutable_add_route()->set_name("old-name");
  request.mutable_add_route()->add_match()->set_to_application("Journal");
  request.mutable_add_route()->add_to()->set_address(std::string(kDiary) + "@n1");
  network.Send(0, "key");
  network.world().RunFor(2000);
  ASSERT_FALSE(network.caller(0).AskAndWait(request).has_error());
  request.set_remove_route("old-name");
  EXPECT_THAT(network.caller(0).AskAndWait(request).response().concerns(),
              ElementsAre(HasSubstr("has state on node \"n1\"")));
  EXPECT_TRUE(network.caller(0).AskAndWait(request).has_error());
}

}  // namespace
}  // namespace waybill::simulation
