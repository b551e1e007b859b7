// What follows a key to its new owner, for handlers that do more than keep state.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <utility>

#include "tests/simulation/partition_network.h"
#include "tests/simulation/workflow_program.h"

namespace waybill::simulation {
namespace {

// An instance of kDiary whose outcomes come from a function.
class ScriptedInstance final : public Client {
 public:
  using Handler = std::function<void(const wire::Message&, wire::Outcome&)>;

  ScriptedInstance(PartitionNetwork& network, int site, wire::Offer offer, Handler handler)
      : Client(network.world(), network.model(), network.machine(site), kDiary),
        offer_(std::move(offer)),
        handler_(std::move(handler)) {}

  int deliveries() const { return deliveries_; }

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override {
    wire::Frame frame;
    frame.mutable_credit()->set_window(4);
    *frame.add_questions()->mutable_offer() = offer_;
    Send(frame);
  }

  void OnFrame(const wire::Frame& frame) override {
    for (const wire::Delivery& delivery : frame.deliveries()) {
      ++deliveries_;
      wire::Frame answer;
      answer.add_outcomes()->set_token(delivery.token());
      handler_(delivery.messages(0), *answer.mutable_outcomes(0));
      Send(answer);
    }
  }

  const wire::Offer offer_;
  const Handler handler_;
  int deliveries_ = 0;
};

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
  const auto end_run = [](const wire::Message& /*call*/, wire::Outcome& outcome) {
    outcome.mutable_turn()->mutable_end();
  };
  ScriptedInstance old_owner(network, 0, FlowOffer(), end_run);
  ScriptedInstance new_owner(network, 1, FlowOffer(), end_run);
  CallAroundMove(network, kFlowMethod, kFlowSignal);

  admin::Request request;
  request.set_node("n1");
  request.mutable_list_dead()->set_application(kDiary);
  const admin::Response dead = network.caller(0).AskAndWait(request).response();
  ASSERT_EQ(dead.messages_size(), 1);
  EXPECT_THAT(dead.messages(0).last_error().message(),
              testing::HasSubstr("had ended before it could take the signal"));
  EXPECT_EQ(old_owner.deliveries(), 1);
  EXPECT_EQ(new_owner.deliveries(), 0);
}

// As a saga does. The request is still delayed when its undo follows.
void RequestOrUndo(const wire::Message& call, wire::Outcome& outcome) {
  constexpr uint64_t kRequestStream = 77;
  const bool undoes = call.method() == "a.Saga/Undo";
  wire::Message& send = *outcome.add_sends();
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
  wire::Offer offer;
  offer.set_takes_anything(true);
  ScriptedInstance old_owner(network, 0, offer, RequestOrUndo);
  ScriptedInstance new_owner(network, 1, offer, RequestOrUndo);
  DiaryWorker old_echo(network.world(), network.model(), network.machine(0), DiaryWorker::kEcho,
                       network.behaviour());
  DiaryWorker new_echo(network.world(), network.model(), network.machine(1), DiaryWorker::kEcho,
                       network.behaviour());
  CallAroundMove(network, "a.Saga/Request", "a.Saga/Undo");
  EXPECT_EQ(new_owner.deliveries(), 1);
  EXPECT_EQ(old_echo.handled(), 1);

  network.world().RunFor(30'000);
  EXPECT_EQ(old_echo.handled(), 1);
  EXPECT_EQ(new_echo.handled(), 0);
  EXPECT_THAT(network.violations(), testing::IsEmpty());
}

}  // namespace
}  // namespace waybill::simulation
