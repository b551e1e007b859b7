// Orders of events at a client that no test over a real connection can bring about at will.

#include "rpc/client/queued_calls.h"

#include <gtest/gtest.h>

#include "waybill/wire_id.h"

namespace waybill::internal {
namespace {

class QueuedCallsTest : public ::testing::Test {
 protected:
  static std::shared_ptr<CallState> NewCall() {
    return std::make_shared<CallState>(CallState::Kind::kAwaited, std::weak_ptr<Connection>());
  }

  wire::Frame NextFrame() {
    wire::OutgoingFrame frame;
    size_t frame_bytes = 0;
    calls.Fill(frame, frame_bytes);
    return std::move(frame).Decode();
  }

  QueuedCalls calls;
  EndedCalls ended;
};

TEST_F(QueuedCallsTest, ARepeatAsksForItsResultThoughTheFirstCallGaveUpMeanwhile) {
  const MessageId original("hub", 7, 1);
  const std::shared_ptr<CallState> first = NewCall();
  first->SetId(original);
  calls.Attach(first);
  QueuedCalls::Lane& lane = *calls.LaneTo("Mail", wire::PERSISTENT);
  calls.Push(lane, {}, NewCall());
  ASSERT_EQ(NextFrame().batches_size(), 1);
  calls.Abandon(first);
  ASSERT_EQ(NextFrame().abandons_size(), 1);

  wire::Receipt receipt;
  receipt.set_lane(lane.id());
  receipt.set_sequence(1);
  wire::Exception& repeat = *receipt.add_exceptions();
  repeat.set_first(1);
  repeat.set_last(1);
  *repeat.mutable_original() = ToWire(original);
  calls.OnReceipt(receipt, ended);

  const wire::Frame frame = NextFrame();
  ASSERT_EQ(frame.awaits_size(), 1);
  EXPECT_EQ(FromWire(frame.awaits(0)), original);
}

TEST_F(QueuedCallsTest, ALostSessionBringsNewIdsButLetsNoCallOvertakeAnother) {
  wire::Welcome welcome;
  welcome.set_node("hub");
  welcome.set_session(1);
  welcome.set_max_message_bytes(1000);
  welcome.set_lane_messages(10);
  calls.OnWelcome(welcome, ended);
  QueuedCalls::Lane& lane = *calls.LaneTo("Mail", wire::PERSISTENT);
  const uint64_t old_id = lane.id();
  calls.Push(lane, {}, NewCall());
  welcome.set_session(2);
  calls.OnWelcome(welcome, ended);
  calls.Push(lane, {}, NewCall());
  wire::Frame frame = NextFrame();
  ASSERT_EQ(frame.batches_size(), 1);
  EXPECT_EQ(frame.batches(0).lane(), old_id);
  EXPECT_EQ(frame.batches(0).messages_size(), 2);

  wire::Receipt receipt;
  receipt.set_lane(old_id);
  receipt.set_sequence(2);
  calls.OnReceipt(receipt, ended);
  const std::shared_ptr<CallState> call = NewCall();
  calls.Push(lane, {}, call);
  frame = NextFrame();
  ASSERT_EQ(frame.batches_size(), 1);
  EXPECT_NE(frame.batches(0).lane(), old_id);
  EXPECT_EQ(call->id(), MessageId("hub", frame.batches(0).lane(), frame.batches(0).first_sequence()));
}

}  // namespace
}  // namespace waybill::internal
