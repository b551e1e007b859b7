// What follows a key to its new owner, for handlers that do more than keep state.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "rpc/wire/reply_cursor.h"
#include "rpc/wire/status.h"
#include "tests/simulation/disk_checks.h"
#include "tests/simulation/partition_network.h"
#include "tests/simulation/workflow_program.h"

namespace waybill::simulation {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

void Succeed(const wire::Message& /*call*/, wire::Frame& /*answer*/) {}

wire::Message CallWith(const std::string& key, const std::string& payload) {
  wire::Message message;
  message.set_key(key);
  message.set_payload(payload);
  return message;
}

// Sends the first call, moves the only partition from n0 to n1, and sends the second.
void CallAroundMove(PartitionNetwork& network, const char* first_method, const char* second_method) {
  const auto call = [&](const char* method) {
    wire::Message message;
    message.set_key("order");
    message.set_method(method);
    network.caller(3).Queue(std::move(message));
    network.world().RunFor(3000);
  };
  call(first_method);
  network.caller(0).Ask(PartitionNetwork::Move(0, 1));
  ASSERT_TRUE(network.RunUntil([&] { return network.RecordOf(3).partitions(0).send_to() == "n1"; }));
  call(second_method);
}

TEST(MovedHandlersTest, ASignalForARunThatEndedBeforeTheMoveIsStillLate) {
  PartitionNetwork network(1, {.partitions = 1, .has_workers = false});
  const auto end_run = [](const wire::Message& /*call*/, wire::Frame& answer) {
    answer.mutable_outcomes(0)->mutable_turn()->mutable_end();
  };
  const ScriptedInstance& old_owner = network.AddInstance(0, end_run, FlowOffer());
  const ScriptedInstance& new_owner = network.AddInstance(1, end_run, FlowOffer());
  CallAroundMove(network, kFlowMethod, kFlowSignal);

  admin::Request request;
  request.set_node("n1");
  request.mutable_list_dead()->set_application(kDiary);
  const admin::Response dead = network.caller(0).AskAndWait(request).response();
  ASSERT_EQ(dead.messages_size(), 1);
  EXPECT_THAT(dead.messages(0).last_error().message(),
              testing::HasSubstr("had ended before it could take the signal"));
  EXPECT_THAT(old_owner.deliveries(), SizeIs(1));
  EXPECT_THAT(new_owner.deliveries(), IsEmpty());
}

// As a saga does. The request is still delayed when its undo follows.
void RequestOrUndo(const wire::Message& call, wire::Frame& answer) {
  constexpr uint64_t kRequestStream = 77;
  const bool undoes = call.method() == "a.Saga/Undo";
  wire::Message& send = *answer.mutable_outcomes(0)->add_sends();
  send.mutable_id()->set_stream(undoes ? kRequestStream + 1 : kRequestStream);
  send.mutable_id()->set_number(1);
  send.set_destination(DiaryWorker::kEcho);
  send.set_undoable(!undoes);
  if (!undoes) return send.set_delay_ms(20'000);
  wire::Id& request = *send.mutable_undo()->mutable_request();
  request.set_node("n0");
  request.set_stream(kRequestStream);
  request.set_number(1);
}

TEST(MovedHandlersTest, AnUndoWithdrawsTheRequestThatTheOldOwnerSent) {
  PartitionNetwork network(2, {.partitions = 1, .has_workers = false});
  network.AddInstance(0, RequestOrUndo);
  const ScriptedInstance& new_owner = network.AddInstance(1, RequestOrUndo);
  DiaryWorker old_echo(network.world(), network.model(), network.machine(0), DiaryWorker::kEcho,
                       network.behaviour());
  DiaryWorker new_echo(network.world(), network.model(), network.machine(1), DiaryWorker::kEcho,
                       network.behaviour());
  CallAroundMove(network, "a.Saga/Request", "a.Saga/Undo");
  EXPECT_THAT(new_owner.deliveries(), SizeIs(1));
  EXPECT_EQ(old_echo.handled(), 1);

  network.world().RunFor(30'000);
  EXPECT_EQ(old_echo.handled(), 1);
  EXPECT_EQ(new_echo.handled(), 0);
  EXPECT_THAT(network.violations(), testing::IsEmpty());
}

TEST(MovedHandlersTest, ARequestThatWasUndoneBeforeTheMoveDoesNotRunAfterIt) {
  PartitionNetwork network(3, {.partitions = 2, .nodes = {"n0", "n1"}, .has_workers = false});
  const std::string key = network.KeyIn(0);
  // The handler of the other partition sends an undo, and later its request.
  const auto undo_first = [&](const wire::Message& call, wire::Frame& answer) {
    if (call.key() == key) return;
    const bool undoes = call.payload() == "undo";
    wire::Message& send = *answer.mutable_outcomes(0)->add_sends() = CallWith(key, "sent " + call.payload());
    send.set_destination(kDiary);
    send.mutable_id()->set_stream(undoes ? 78 : 77);
    send.mutable_id()->set_number(1);
    send.set_undoable(!undoes);
    if (!undoes) return;
    wire::Id& request = *send.mutable_undo()->mutable_request();
    request.set_node("n1");
    request.set_stream(77);
    request.set_number(1);
  };
  const ScriptedInstance& old_owner = network.AddInstance(0, undo_first);
  const ScriptedInstance& new_owner = network.AddInstance(1, undo_first);
  network.caller(3).Queue(CallWith(network.KeyIn(1), "undo"));
  network.Settle();
  network.MoveNow(0, 1);
  network.caller(3).Queue(CallWith(network.KeyIn(1), "request"));
  network.Settle();
  EXPECT_THAT(old_owner.deliveries(), ElementsAre("sent undo"));
  EXPECT_THAT(new_owner.deliveries(), ElementsAre("undo", "request"));
}

TEST(MovedHandlersTest, ARetryKeepsItsWaitAndItsKey) {
  const auto slow_retries = [](core::Settings& settings) {
    settings.applications[0].mutable_retry()->set_first_ms(60'000);
    settings.applications[0].mutable_retry()->set_max_ms(60'000);
  };
  PartitionNetwork network(4, {.partitions = 1, .has_workers = false, .configure = slow_retries});
  network.AddInstance(0, [](const wire::Message& /*call*/, wire::Frame& answer) {
    answer.mutable_outcomes(0)->set_verdict(wire::Outcome::RETRY);
    *answer.mutable_outcomes(0)->mutable_error() = wire::Encode(absl::UnavailableError("not now"), wire::RAN);
  });
  const ScriptedInstance& new_owner = network.AddInstance(1, Succeed);
  for (const char* payload : {"first", "second"}) network.caller(3).Queue(CallWith("order", payload));
  network.Settle();
  network.MoveNow(0, 1);
  network.caller(3).Queue(CallWith("other", "other"));
  network.world().RunFor(10'000);
  EXPECT_THAT(new_owner.deliveries(), ElementsAre("other"));
  network.world().RunFor(70'000);
  EXPECT_THAT(new_owner.deliveries(), ElementsAre("other", "first", "second"));
  EXPECT_THAT(CheckDiskAtRest(network.machine(1).disk(), /*all_lapsed=*/false), IsEmpty());
}

TEST(MovedHandlersTest, ADebouncedCallReplacesItsTenantsCallFromBeforeTheMove) {
  for (const int sender : {0, 1, 3}) {
    PartitionNetwork network(5, {.partitions = 1, .has_workers = false});
    network.AddInstance(0, Succeed);
    const ScriptedInstance& new_owner = network.AddInstance(1, Succeed);
    const auto send = [&](const char* payload, const char* tenant) {
      wire::Message message = CallWith("order", payload);
      message.set_tenant(tenant);
      message.set_delay_ms(20'000);
      message.set_debounce_max_ms(100'000);
      network.caller(sender).Queue(std::move(message));
    };
    network.Settle();
    send("replaced", "a");
    send("kept", "b");
    network.MoveNow(0, 1);
    send("last", "a");
    network.world().RunFor(30'000);
    EXPECT_THAT(new_owner.deliveries(), ElementsAre("kept", "last")) << "from node " << sender;
  }
}

// Each attempt writes the replies from the first, and the broker skips those that it has.
ScriptedInstance::Handler WriteReplies(std::vector<std::string> replies) {
  return [replies = std::move(replies)](const wire::Message& call, wire::Frame& answer) {
    wire::ReplyWrite& write = *answer.add_questions()->mutable_reply_write();
    write.set_token(answer.outcomes(0).token());
    *write.mutable_id() = call.id();
    write.set_first(1);
    write.mutable_items()->Assign(replies.begin(), replies.end());
    answer.clear_outcomes();
  };
}

TEST(MovedHandlersTest, ADurableStreamGoesOnAfterItsStoredReplies) {
  const auto slow_retries = [](core::Settings& settings) {
    settings.applications[0].mutable_retry()->set_first_ms(20'000);
    settings.applications[0].mutable_retry()->set_max_ms(20'000);
  };
  PartitionNetwork network(6, {.partitions = 1, .has_workers = false, .configure = slow_retries});
  ScriptedInstance& old_owner = network.AddInstance(0, WriteReplies({"old 1", "old 2"}));
  ScriptedInstance& new_owner = network.AddInstance(1, WriteReplies({"new 1", "new 2", "new 3"}));
  wire::Message call = CallWith("order", "job");
  call.set_stores_replies(true);
  call.set_interest(wire::KEEP_RESULT);
  network.Settle();
  wire::ReplyCursor cursor(network.caller(3).Queue(call), 0);
  network.Settle();
  old_owner.EndOldestHandler(wire::Outcome::RETRY);
  for (const int to : {1, 0, 1}) network.MoveNow(0, to);
  network.world().RunFor(30'000);
  new_owner.EndOldestHandler();
  network.Settle();

  std::vector<std::string> replies;
  wire::ReplyPage page;
  for (int asked = 0; asked < 20 && !page.ended(); ++asked) {
    page = cursor.OnAnswer(network.caller(3).AskAndWait(cursor.NextQuestion()));
    replies.insert(replies.end(), page.items().begin(), page.items().end());
  }
  EXPECT_THAT(replies, ElementsAre("old 1", "old 2", "new 3"));
  EXPECT_TRUE(page.ended() && !page.has_error()) << page.error().message();
  network.world().RunFor(15'000);
  for (const int node : {0, 1})
    EXPECT_THAT(CheckDiskAtRest(network.machine(node).disk(), /*all_lapsed=*/false), IsEmpty());
}

// The first is any caller. The second is a handler that runs again on the new owner, and repeats its own
// call.
TEST(MovedHandlersTest, AnIdempotencyKeyCountsAcrossAMove) {
  PartitionNetwork network(7, {.partitions = 1});
  DiaryCaller old_handler(network.world(), network.model(), network.machine(0), "Echo@n2", kDiary);
  DiaryCaller new_handler(network.world(), network.model(), network.machine(1), "Echo@n2", kDiary);
  wire::Message call = CallWith("order", "p1");
  call.set_idempotency_key("once");
  call.set_interest(wire::AWAIT_RESULT);
  network.Settle();
  network.caller(3).Queue(call);
  const wire::Id first = old_handler.Queue(call);
  network.Settle();
  network.MoveNow(0, 1);
  network.caller(3).Queue(call);
  new_handler.Queue(call);
  network.Settle();

  EXPECT_THAT(network.StatesOf("order"), ElementsAre(testing::Pair("n1", "p1 ")));
  EXPECT_THAT(network.caller(3).results(), SizeIs(2));
  ASSERT_THAT(new_handler.results(), SizeIs(1));
  EXPECT_EQ(new_handler.results()[0].id().stream(), first.stream());
  EXPECT_EQ(new_handler.results()[0].payload(), "p1");
}

TEST(MovedHandlersTest, TransientCallsMoveInOrder) {
  PartitionNetwork network(8, {.partitions = 1, .has_workers = false});
  DiaryCaller caller(network.world(), network.model(), network.machine(3), kDiary, "Caller", wire::TRANSIENT);
  const ScriptedInstance& new_owner = network.AddInstance(1, Succeed);
  network.Settle();
  std::vector<std::string> sent;
  for (int i = 0; i < 100; ++i)
    network.world().In(10 * i,
                       [&, i] { caller.Queue(CallWith("order", sent.emplace_back(std::to_string(i)))); });
  network.world().RunFor(300);
  network.MoveNow(0, 1);
  EXPECT_THAT(sent, SizeIs(100));
  EXPECT_EQ(new_owner.deliveries(), sent);
}

TEST(MovedHandlersTest, ADirectStreamEndsAndHoldsNoMoveUp) {
  PartitionNetwork network(9, {.partitions = 1, .has_workers = false});
  const ScriptedInstance& old_owner = network.AddInstance(
      0, [](const wire::Message& /*call*/, wire::Frame& answer) { answer.clear_outcomes(); });
  network.AddInstance(1, Succeed);
  network.Settle();
  network.caller(3).CallDirectly("order", "x", wire::SERVER_STREAMING);
  network.world().RunFor(500);
  ASSERT_THAT(old_owner.deliveries(), SizeIs(1)) << testing::PrintToString(network.caller(3).results());
  network.MoveNow(0, 1);
  ASSERT_THAT(network.caller(3).results(), SizeIs(1));
  EXPECT_THAT(network.caller(3).results()[0].error().message(),
              testing::HasSubstr("is moving to another node"));
}

TEST(MovedHandlersTest, AScheduleFiresOnceWhereverItsKeyIs) {
  PartitionNetwork network(10, {.partitions = 1, .has_workers = false});
  const ScriptedInstance& old_owner = network.AddInstance(0, Succeed);
  const ScriptedInstance& new_owner = network.AddInstance(1, Succeed);
  network.Settle();
  admin::Request request;
  admin::ScheduleSettings& schedule = *request.mutable_add_schedule();
  schedule.set_name("tick");
  schedule.set_every_ms(1000);
  schedule.set_to(kDiary);
  schedule.set_method("a.Diary/Tick");
  schedule.set_key("order");
  const Millis began = network.world().now();
  ASSERT_EQ(network.caller(0).AskAndWait(request).error().message(), "");
  network.world().RunFor(3000);
  network.MoveNow(0, 1);
  network.world().RunFor(began + 20'700 - network.world().now());
  EXPECT_THAT(old_owner.deliveries(), testing::Not(IsEmpty()));
  EXPECT_EQ(old_owner.deliveries().size() + new_owner.deliveries().size(), 20U);
}

}  // namespace
}  // namespace waybill::simulation
