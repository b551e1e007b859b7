// Full queues and idempotency keys, while partitions begin and move.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "broker/storage/records/keys.h"
#include "rpc/wire/topics.h"
#include "tests/simulation/partition_network.h"

namespace waybill::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void HoldIfAsked(const wire::Message& call, wire::Frame& answer) {
  if (call.payload() == "hold") answer.clear_outcomes();
}

wire::Message Keyed(const std::string& key, const std::string& payload) {
  wire::Message message;
  message.set_key(key);
  message.set_payload(payload);
  return message;
}

void SendAndWait(PartitionNetwork& network, DiaryCaller& caller, wire::Message message) {
  caller.Queue(std::move(message));
  network.world().RunFor(500);
}

template <typename Value>
Value RecordAt(PartitionNetwork& network, int node, const std::string& key) {
  Value value;
  value.ParseFromString(network.machine(node).disk().Get(key).value().value_or(""));
  return value;
}

uint64_t MessagesIn(PartitionNetwork& network, int node, const std::string& queue) {
  return RecordAt<storage::Queue>(network, node, records::Prefix(records::Kind::kQueue, queue)).messages();
}

TEST(LimitsInAMoveTest, HoldUntilTheLastPartIsSentAndThenDoNotStopIt) {
  const auto small_queue = [](core::Settings& settings) {
    if (settings.node == "n1") settings.applications[0].set_max_messages(2);
  };
  for (const bool restarts : {false, true}) {
    PartitionNetwork network(
        1, {.partitions = 2, .nodes = {"n0", "n1"}, .has_workers = false, .configure = small_queue});
    ScriptedInstance& old_owner = network.AddInstance(0, HoldIfAsked);
    network.AddInstance(1, HoldIfAsked);
    network.Settle();
    SendAndWait(network, network.caller(0), Keyed(network.KeyIn(0), "hold"));
    network.caller(0).Ask(PartitionNetwork::Move(0, 1));
    network.world().RunFor(1000);
    ASSERT_EQ(network.RecordOf(1).partitions(0).role(), storage::Partition::RECEIVING);
    for (int i = 0; i < 10; ++i) SendAndWait(network, network.caller(0), Keyed(network.KeyIn(1), "hold"));
    EXPECT_EQ(MessagesIn(network, 1, kDiary), 2U);

    old_owner.EndOldestHandler();
    if (restarts) {
      while (network.RecordOf(0).has_outgoing()) network.world().RunFor(1);
      network.world().RunFor(20);
      network.Crash(1, 100);
    }
    network.Settle();
    EXPECT_EQ(network.List(3).partitions(0).owner(), "n1");
    EXPECT_THAT(network.violations(), IsEmpty());
  }
}

wire::Message Debounced(const std::string& key, const std::string& tenant, size_t bytes = 1) {
  wire::Message message = Keyed(key, std::string(bytes, 'p'));
  message.set_tenant(tenant);
  message.set_delay_ms(20'000);
  message.set_debounce_max_ms(100'000);
  return message;
}

TEST(DebouncedLimitsTest, TheApplicationsAndTheTenantsApply) {
  const auto limits = [](core::Settings& settings) {
    settings.applications[0].set_max_messages(3);
    settings.applications[0].set_max_messages_per_tenant(2);
  };
  PartitionNetwork network(2, {.partitions = 1, .has_workers = false, .configure = limits});
  std::vector<std::string> tenants;
  network.AddInstance(
      0, [&](const wire::Message& call, wire::Frame& /*answer*/) { tenants.push_back(call.tenant()); });
  network.Settle();
  int key = 0;
  for (const char* tenant : {"a", "a", "a", "b", "c"})
    SendAndWait(network, network.caller(0), Debounced(PartitionNetwork::KeyOf(++key), tenant));
  network.world().RunFor(30'000);
  EXPECT_THAT(network.violations(),
              ElementsAre(HasSubstr("(max_messages_per_tenant)"), HasSubstr("(max_messages)")));
  EXPECT_THAT(tenants, ElementsAre("a", "a", "b"));
}

TEST(DebouncedLimitsTest, AFullQueueOfThemRefusesNoOtherCall) {
  const auto small_transit = [](core::Settings& settings) { settings.transit_bytes = 10'000; };
  PartitionNetwork network(3, {.partitions = 1, .configure = small_transit});
  network.Settle();
  for (const char* key : {"taken", "refused"})
    SendAndWait(network, network.caller(3), Debounced(key, "", 11'000));
  SendAndWait(network, network.caller(3), Keyed("plain", "p"));
  EXPECT_THAT(network.violations(), ElementsAre(HasSubstr("partition/Diary/own (transit_size)")));
  EXPECT_EQ(network.worker(0).handled(), 1);
}

wire::Message Once() {
  wire::Message call = Keyed("order", "p");
  call.set_idempotency_key("once");
  return call;
}

storage::Retained FirstCallOn(PartitionNetwork& network, int node) {
  return RecordAt<storage::Retained>(network, node, records::FirstCallKey(kDiary, "Echo@n2", "once"));
}

TEST(MovedIdempotencyKeysTest, ReplaceNoRecordThatIsThere) {
  PartitionNetwork network(4, {.partitions = 1});
  DiaryCaller first(network.world(), network.model(), network.machine(0), "Echo@n2", kDiary);
  DiaryCaller second(network.world(), network.model(), network.machine(1), "Echo@n2", kDiary);
  network.Settle();
  SendAndWait(network, second, Once());
  SendAndWait(network, first, Once());
  network.MoveNow(0, 2);
  const storage::Retained adopted = FirstCallOn(network, 2);
  EXPECT_EQ(adopted.first_call().id().node(), "n0");
  for (const int to : {1, 0, 2}) network.MoveNow(0, to);
  EXPECT_EQ(FirstCallOn(network, 0).first_call().id().node(), "n0");
  EXPECT_EQ(FirstCallOn(network, 1).first_call().id().node(), "n1");
  EXPECT_EQ(FirstCallOn(network, 2).version(), adopted.version());
  EXPECT_THAT(network.Finish(), IsEmpty());
}

TEST(MovedIdempotencyKeysTest, SurviveACrashRightAfterTheirPart) {
  PartitionNetwork network(5, {.partitions = 1});
  DiaryCaller handler(network.world(), network.model(), network.machine(0), "Echo@n2", kDiary);
  network.Settle();
  SendAndWait(network, handler, Once());
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  const auto has_part = [&] {
    const storage::Partition partition = network.RecordOf(1).partitions(0);
    return !partition.incoming().empty() && partition.incoming(0).parts() > 0;
  };
  for (int waited = 0; waited < 5000 && !has_part(); ++waited) network.world().RunFor(1);
  ASSERT_TRUE(has_part());
  network.Crash(1, 100);
  EXPECT_THAT(network.Finish(), IsEmpty());
  EXPECT_EQ(FirstCallOn(network, 1).first_call().id().node(), "n0");
}

TEST(MovedIdempotencyKeysTest, OfATransientCallCountUnlessARestartCameFirst) {
  for (const bool restarts : {false, true}) {
    PartitionNetwork network(6, {.partitions = 1});
    DiaryCaller first(network.world(), network.model(), network.machine(0), "Echo@n2", kDiary,
                      wire::TRANSIENT);
    DiaryCaller second(network.world(), network.model(), network.machine(1), "Echo@n2", kDiary,
                       wire::TRANSIENT);
    network.Settle();
    SendAndWait(network, first, Once());
    if (restarts) network.Crash(0, 100);
    network.world().RunFor(5000);
    network.MoveNow(0, 1);
    SendAndWait(network, second, Once());
    EXPECT_EQ(RecordAt<wire::State>(network, 2, records::StateKey(DiaryWorker::kEcho, "order")).value(),
              restarts ? "p p " : "p ");
  }
}

void PauseQueue(PartitionNetwork& network, int node, const std::string& queue) {
  admin::Request request;
  request.mutable_pause()->set_application(queue);
  request.mutable_pause()->set_paused(true);
  EXPECT_EQ(network.caller(node).AskAndWait(request).error().message(), "");
}

TEST(FlushTest, WaitsForEventsOnlyIfTheApplicationSubscribes) {
  for (const bool subscribes : {false, true}) {
    const auto subscribe = [&](core::Settings& settings) {
      if (settings.node == "n0") settings.applications[1].add_subscribe("news.*");
      if (subscribes) settings.applications[0].add_subscribe("other.*");
    };
    PartitionNetwork network(
        7,
        {.partitions = 0, .addresses = {kDiary, kDiary, kDiary, wire::kBrokerName}, .configure = subscribe});
    network.world().RunFor(2000);
    wire::Message event;
    event.set_topic("news.today");
    SendAndWait(network, network.caller(3), event);
    PauseQueue(network, 3, "events/n0");
    SendAndWait(network, network.caller(3), event);
    network.Reload(2, {"n0", "n1"});
    network.world().RunFor(5000);
    ASSERT_EQ(MessagesIn(network, 3, "events/n0"), 1U);
    EXPECT_EQ(network.RecordOf(3).must_flush(), subscribes);
    EXPECT_EQ(network.List(3).waiting_for().find("its queue events/n0") != std::string::npos, subscribes);
  }
}

// The markers' answers are slow, and the repeated question comes before the first of them.
TEST(FlushTest, ARepeatedQuestionKeepsTheMarkersOnTheirWay) {
  PartitionNetwork network(8, {.partitions = 0, .addresses = {kDiary, kDiary, kDiary, "Diary@n1"}});
  for (int node = 0; node < 3; ++node) network.Reload(node, 1, {"n0", "n1"});
  network.Settle();
  SendAndWait(network, network.caller(3), Keyed("order", "p"));
  network.machine(0).StallDisk(14'000);
  network.Reload(3, 1, {"n0", "n1"});
  network.world().RunFor(3000);
  PauseQueue(network, 1, "Diary@n0/keyed");
  network.world().RunFor(9000);
  ASSERT_TRUE(network.RecordOf(3).must_flush());
  ASSERT_EQ(MessagesIn(network, 1, "Diary@n0/keyed"), 2U) << "the marker and its repeat";
  network.world().RunFor(8000);
  EXPECT_FALSE(network.RecordOf(3).must_flush());
}

}  // namespace
}  // namespace waybill::simulation
