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

}  // namespace
}  // namespace waybill::internal
