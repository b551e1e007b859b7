// What a client says to its broker and what it learns from it, against a broker that follows a script.

#include <functional>
#include <future>
#include <vector>

#include "rpc/transport/combined_transport.h"
#include "rpc/wire/features.h"
#include "rpc/wire/framing.h"
#include "tests/client/fixture.h"
#include "waybill/saga.h"
#include "waybill/wire.pb.h"

namespace waybill::story {
namespace {

// Welcomes one client, accepts its batches and offers, and keeps all that it sends. It works only during
// RunUntil().
class ScriptedBroker : private transport::Listener {
 public:
  ScriptedBroker() : address_(Must(transport_->Listen({"127.0.0.1:0"})).front()) {
    welcome.set_node("scripted");
    welcome.set_max_message_bytes(100);
    welcome.set_lane_messages(10);
    welcome.set_lane_bytes(1000);
  }

  ClientOptions options() const { return {.broker = address_, .connect_timeout = kPatience}; }
  void Send(const wire::Frame& frame) { transport_->Send(stream_, {frame}); }
  void SendWelcome() {
    wire::Frame frame;
    *frame.mutable_welcome() = welcome;
    Send(frame);
  }

  void RunUntil(const std::function<bool()>& condition) {
    EXPECT_TRUE(Eventually([&] {
      transport_->Poll(std::chrono::milliseconds(1), nullptr);
      return condition();
    }));
  }

  // Serves the client while `action` runs on another thread.
  template <typename Action>
  auto RunDuring(Action action) {
    auto result = std::async(std::launch::async, action);
    RunUntil([&] { return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    return result.get();
  }

  wire::Welcome welcome;
  // Every frame so far, merged.
  wire::Frame received;

 private:
  void OnFrame(transport::StreamId stream, wire::Frame& frame) override {
    stream_ = stream;
    received.MergeFrom(frame);
    if (frame.has_hello()) SendWelcome();
    wire::Frame reply;
    for (const wire::Question& question : frame.questions())
      reply.add_answers()->set_number(question.number());
    for (const wire::Batch& batch : frame.batches()) {
      wire::Receipt& receipt = *reply.add_receipts();
      receipt.set_lane(batch.lane());
      receipt.set_sequence(batch.first_sequence() + batch.messages_size() - 1);
    }
    if (frame.has_goodbye()) reply.mutable_goodbye();
    if (reply.ByteSizeLong() > 0) Send(reply);
  }
  void OnClosed(transport::StreamId /*stream*/, const absl::Status& /*why*/) override {}

  const std::unique_ptr<transport::CombinedTransport> transport_ =
      transport::CombinedTransport::Create(*this, {});
  const std::string address_;
  transport::StreamId stream_ = 0;
};

TEST(HandshakeTest, ARepeatedWelcomeChangesTheSizeLimit) {
  ScriptedBroker broker;
  const Client shop = broker.RunDuring([&] { return Must(Client::Connect("Shop", broker.options())); });
  const std::string payload(200, 'x');
  EXPECT_THAT(shop.Send("Desk", payload), IsRefused(kInvalidArgument, "limit of 100"));

  broker.welcome.set_max_message_bytes(200);
  broker.SendWelcome();
  // The receipt comes after the Welcome.
  EXPECT_THAT(broker.RunDuring([&] { return shop.Send("Desk", "small"); }), IsOk());
  EXPECT_THAT(broker.RunDuring([&] { return shop.Send("Desk", payload); }), IsOk());
  EXPECT_EQ(broker.received.batches(1).messages(0).payload(), payload);
  EXPECT_THAT(broker.RunDuring([&] { return shop.Close(); }), IsOk());
}

// File starts a saga with a request and its undo, and compensates at the next File.
class UndoFeatureTest : public ::testing::Test {
 protected:
  UndoFeatureTest() {
    saga_.StartOn(DeskMethods::kFile, [](auto& step, const Note& note) {
      step.Undo("Bank", DeskMethods::kStamp, note);
      step.Request("Bank", DeskMethods::kOrder, note, DeskMethods::kStamp);
      step.Become(wire::RAN);
    });
    saga_.In(wire::RAN).On(DeskMethods::kFile,
                           [](auto& step, const Note&) { step.Compensate(absl::CancelledError("")); });
  }

  // Gives the request and the undo that the saga sends.
  std::pair<wire::Message, wire::Message> RunSaga() {
    ServiceApplication application("Saga", broker_.options());
    Must(broker_.RunDuring([&] { return application.Add(saga_).Start(); }));
    const wire::Outcome first = Deliver({});
    const wire::Outcome second = Deliver(first.state());
    Must(broker_.RunDuring([&] { return application.Shutdown(); }));
    return {first.sends().at(0), second.sends().at(0)};
  }

  wire::Outcome Deliver(const wire::State& state) {
    const int before = broker_.received.outcomes_size();
    wire::Frame frame;
    wire::Delivery& delivery = *frame.add_deliveries();
    delivery.set_token(before + 1);
    *delivery.mutable_state() = state;
    wire::Message& message = *delivery.add_messages();
    message.set_method(std::string(DeskMethods::kFile.name));
    message.set_key("k");
    broker_.Send(frame);
    broker_.RunUntil([&] { return broker_.received.outcomes_size() > before; });
    return broker_.received.outcomes().at(before);
  }

  ScriptedBroker broker_;
  Saga<Note, wire::Progress> saga_;
};

TEST_F(UndoFeatureTest, HelloAndOfferListIt) {
  RunSaga();
  EXPECT_TRUE(wire::HasFeature(broker_.received.hello(), wire::kUndoFeature));
  EXPECT_TRUE(wire::HasFeature(broker_.received.questions(0).offer(), wire::kUndoFeature));
}

TEST_F(UndoFeatureTest, AnUndoNamesItsRequest) {
  wire::ListFeatures(broker_.welcome);
  const auto [request, undo] = RunSaga();
  EXPECT_TRUE(request.undoable());
  EXPECT_EQ(FromWire(undo.undo().request()), FromWire(request.id()));
  EXPECT_GT(undo.undo().requested_at_ms(), 0);
}

TEST_F(UndoFeatureTest, ABrokerWithoutItGetsPlainMessages) {
  const auto [request, undo] = RunSaga();
  EXPECT_FALSE(request.undoable());
  EXPECT_EQ(undo.method(), DeskMethods::kStamp.name);
  EXPECT_FALSE(undo.has_undo());
}

}  // namespace
}  // namespace waybill::story
