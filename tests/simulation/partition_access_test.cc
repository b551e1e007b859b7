// Who may send the marks and the control messages of partitions.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/partitions/partition_marks.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"
#include "tests/simulation/partition_network.h"

namespace waybill::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

wire::Message AsMessage(storage::PartitionControl control) {
  control.set_application(kDiary);
  wire::Message message;
  message.set_source(wire::kBrokerName);
  message.set_method(core::kPartitionControlMethod);
  message.set_key(core::kPartitionControlMethod);
  message.mutable_partition()->set_control(true);
  message.set_payload(control.SerializeAsString());
  return message;
}

wire::Message MoveToSecondNode() {
  storage::PartitionControl control;
  control.mutable_move()->set_epoch(1);
  control.mutable_move()->set_to("n1");
  return AsMessage(control);
}

// Declares the node "shop", which ShipFromShop() stands for.
std::function<void(core::Settings&)> WithShop(bool is_leaf) {
  return [is_leaf](core::Settings& settings) {
    settings.links_are_proved = true;
    admin::NodeSettings& shop = settings.nodes.emplace_back();
    shop.set_name("shop");
    shop.set_leaf(is_leaf);
    for (const char* node : {"n0", "n1", "n2"}) shop.add_links(node);
  };
}

void ShipFromShop(PartitionNetwork& network, int to, wire::Message message) {
  const std::string node = PartitionNetwork::NameOf(to);
  const auto pipe = std::make_shared<Pipe>(network.world());
  Pipe::End end = pipe->Attach(0, {[](const wire::Frame& /*frame*/) {}, [] {}});
  ASSERT_TRUE(network.machine(to).Accept(pipe));
  wire::Frame frame;
  frame.mutable_link_hello()->set_protocol(wire::kProtocolVersion);
  frame.mutable_link_hello()->set_node("shop");
  frame.mutable_link_hello()->set_to(node);
  frame.mutable_link_hello()->set_max_message_bytes(core::kMiB);
  message.mutable_id()->set_node("shop");
  message.mutable_id()->set_stream(network.world().Random());
  message.mutable_id()->set_number(1);
  message.set_destination("Diary@" + node);
  message.set_routed(true);
  wire::Shipment& shipment = *frame.add_shipments();
  shipment.set_lane(network.world().Random());
  shipment.set_sequence(1);
  *shipment.add_messages() = std::move(message);
  end.Send(frame);
  network.world().RunFor(1000);
  pipe->Cut();
}

TEST(PartitionAccessTest, AClientsMarksAreDropped) {
  PartitionNetwork network(1, {.partitions = 1});
  network.Settle();
  wire::Message marked;
  marked.set_key("order");
  marked.set_payload("p");
  marked.mutable_partition()->set_epoch(99);
  for (const int node : {0, 3}) {
    network.caller(node).Queue(MoveToSecondNode());
    network.caller(node).Queue(marked);
  }
  network.Settle();
  EXPECT_EQ(network.List().partitions(0).owner(), "n0");
  EXPECT_EQ(network.worker(0).handled(), 4);
  EXPECT_THAT(network.violations(), IsEmpty());
}

TEST(PartitionAccessTest, OnlyAnAdminsAccountMovesPartitions) {
  const auto with_accounts = [](core::Settings& settings) {
    settings.accounts = {{.name = "Caller", .role = core::Account::Role::kAdmin, .token = "Caller"},
                         {.name = "Viewer", .role = core::Account::Role::kReader, .token = "Viewer"},
                         {.name = kDiary, .token = kDiary, .call = {"*"}, .receive = {kDiary}},
                         {.name = "Echo", .token = "Echo", .receive = {"Echo"}}};
  };
  PartitionNetwork network(2, {.partitions = 1, .configure = with_accounts});
  DiaryCaller viewer(network.world(), network.model(), network.machine(0), kDiary, "Viewer");
  DiaryCaller application(network.world(), network.model(), network.machine(0), kDiary, kDiary);
  network.Settle();
  for (DiaryCaller* caller : {&viewer, &application}) {
    for (const admin::Request& request : {PartitionNetwork::Move(0, 1), PartitionNetwork::Balance()})
      EXPECT_TRUE(absl::IsPermissionDenied(wire::Decode(caller->AskAndWait(request).error())));
  }
  network.AddLoad(1000, 100);
  network.MoveNow(0, 1);
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_EQ(network.List().partitions(0).owner(), "n1");
}

TEST(PartitionAccessTest, ALeafCannotMoveAPartition) {
  for (const bool is_leaf : {false, true}) {
    PartitionNetwork network(3, {.partitions = 1, .configure = WithShop(is_leaf)});
    network.Settle();
    ShipFromShop(network, 0, MoveToSecondNode());
    network.Settle();
    EXPECT_EQ(network.List().partitions(0).owner(), is_leaf ? "n0" : "n1");
  }
}

TEST(PartitionAccessTest, ALeafCannotAnswerAnotherNodesMarker) {
  PartitionNetwork network(4, {.partitions = 1, .configure = WithShop(/*is_leaf=*/true)});
  network.Settle();
  network.Isolate(3, 3000);
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  network.world().RunFor(2500);
  network.Crash(0, 30'000);
  ASSERT_TRUE(network.RunUntil([&] { return network.RecordOf(3).partitions(0).switching(); }));

  storage::PartitionControl control;
  control.mutable_marker()->set_origin("n3");
  control.mutable_marker()->set_from_epoch(1);
  control.mutable_marker()->set_epoch(uint64_t{1} << 60);
  ShipFromShop(network, 2, AsMessage(control));
  network.Send(3, "order");
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(PartitionAccessTest, ALeafsCallForAMadeUpEpochIsADeadLetter) {
  PartitionNetwork network(5, {.partitions = 1, .configure = WithShop(/*is_leaf=*/true)});
  network.Settle();
  wire::Message call;
  call.set_source("Till");
  call.set_key("order");
  call.set_payload("p");
  call.mutable_partition()->set_epoch(99);
  ShipFromShop(network, 2, call);
  admin::Request request;
  request.set_node("n2");
  request.mutable_retry_dead()->set_application(kDiary);
  EXPECT_EQ(network.caller(0).AskAndWait(request).response().affected(), 1U);
  network.Settle();
  EXPECT_THAT(network.StatesOf("order"), ElementsAre(testing::Pair("n0", "p ")));
}

TEST(PartitionAccessTest, ALeafSendsThroughMovesAndOwnsNothing) {
  const auto last_is_leaf = [](core::Settings& settings) {
    settings.links_are_proved = true;
    settings.nodes[3].set_leaf(true);
  };
  PartitionNetwork network(6, {.partitions = 0,
                               .addresses = {"Diary@n0", "Diary@n0", "Diary@n0", "Diary@n0"},
                               .configure = last_is_leaf});
  network.world().RunFor(1000);
  network.Reload(3, {"n0", "n3"});
  network.world().RunFor(2000);
  EXPECT_THAT(std::exchange(network.violations(), {}), ElementsAre(HasSubstr(R"(node "n3" is a leaf)")));

  network.Reload(3, {"n0", "n1", "n2"});
  network.AddLoad(6000, 300);
  for (const int to : {1, 2, 0}) {
    network.world().RunFor(1500);
    network.caller(0).Ask(PartitionNetwork::Move(0, to));
  }
  EXPECT_THAT(network.Finish(), IsEmpty());
}

// The shop stands for an owner whose second part was a dead letter on its way, and is retried twice.
TEST(PartitionAccessTest, PartsApplyOnceAndInOrder) {
  PartitionNetwork network(7, {.partitions = 1, .configure = WithShop(/*is_leaf=*/false)});
  network.Settle();
  storage::PartitionControl control;
  control.set_transfer(5);
  control.mutable_offer()->set_map_id(network.RecordOf(1).map_id());
  control.mutable_offer()->set_epoch(2);
  control.mutable_offer()->set_max_message_bytes(network.machine(1).settings().max_message_bytes);
  ShipFromShop(network, 1, AsMessage(control));
  for (const uint64_t number : {1, 3, 2, 2}) {
    control.mutable_part()->Clear();
    control.mutable_part()->set_number(number);
    storage::MovedItem::KeyState& state = *control.mutable_part()->add_items()->mutable_state();
    state.set_key("order");
    state.mutable_state()->set_type("simulation.Diary");
    state.mutable_state()->set_value(std::to_string(number));
    ShipFromShop(network, 1, AsMessage(control));
  }
  EXPECT_THAT(network.StatesOf("order"), ElementsAre(testing::Pair("n1", "2")));
  EXPECT_THAT(network.violations(), ElementsAre(HasSubstr("retry the dead letters")));

  admin::Request request;
  request.set_node("n1");
  request.mutable_retry_dead()->set_application(kDiary);
  network.caller(0).AskAndWait(request);
  network.world().RunFor(2000);
  EXPECT_THAT(network.StatesOf("order"), ElementsAre(testing::Pair("n1", "3")));
  EXPECT_EQ(network.worker(1).handled(), 0);
}

}  // namespace
}  // namespace waybill::simulation
