// Like messages share their envelope in lists and in deliveries, and must come back as they were.

#include "tests/support/runs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "broker/core/outgoing_frames.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/list_writer.h"
#include "broker/storage/records/message_list.h"

namespace waybill::records {
namespace {

// Most are like the one before. The others differ from it in any one thing.
std::vector<QueuedMessage> MostlyAlike(int seed, int count) {
  std::mt19937 random(seed);
  wire::Message message;
  message.set_method("shop.Orders/Place");
  message.mutable_id()->set_node("hub");
  storage::StoredMessage state;
  std::vector<QueuedMessage> all;
  for (int i = 0; i < count; ++i) {
    const uint64_t change = random() % 60;
    wire::Id& id = *message.mutable_id();
    id.set_number(id.number() + (change == 0 ? 2 : 1));
    state.set_position(state.position() + (change == 1 ? 2 : 1));
    if (change == 2) id.set_stream(id.stream() + 1);
    if (change == 3) id.set_node(id.node() == "hub" ? "hut" : "hub");
    if (change == 4) message.set_key(message.key() == "a" ? "b" : "a");
    if (change == 5) state.set_attempts(state.attempts() + 1);
    message.set_payload(std::string(random() % 3, static_cast<char>(i)));
    all.push_back({EncodedMessage(wire::Message(message)), state});
  }
  return all;
}

class RunsTest : public ::testing::TestWithParam<int> {
 protected:
  // Returns the size of the record.
  size_t ExpectListToHold(ListWriter& writer, bool with_payloads) {
    store::Batch batch;
    const std::string location = SegmentKey("Orders", 1);
    writer.Write(location, batch);
    storage::MessageList list;
    EXPECT_TRUE(list.ParseFromString(batch.at(location).value()) && ExpandRepeats(list));
    storage::MessageList expected;
    for (const QueuedMessage& one : messages_) {
      storage::StoredMessage& stored = *expected.add_messages() = one.state;
      *stored.mutable_message() = with_payloads ? one.content.ToMessage() : one.envelope();
    }
    EXPECT_EQ(list.DebugString(), expected.DebugString());
    return batch.at(location).value().size();
  }

  std::vector<QueuedMessage> messages_ = MostlyAlike(GetParam(), 300);
};

TEST_P(RunsTest, ASegmentReadsBackAndIsShort) {
  ListWriter writer;
  for (const QueuedMessage& message : messages_) writer.Add(message);
  EXPECT_LT(ExpectListToHold(writer, /*with_payloads=*/true), 20 * messages_.size());
}

TEST_P(RunsTest, AHistoryPageReadsBackAndIsShort) {
  ListWriter writer;
  for (QueuedMessage& message : messages_) {
    message.state.clear_position();
    writer.AddSummary(message);
  }
  EXPECT_LT(ExpectListToHold(writer, /*with_payloads=*/false), 10 * messages_.size());
}

TEST_P(RunsTest, DeliveriesReadBackAndAreFew) {
  core::OutgoingFrames frames;
  wire::Frame expected;
  for (const QueuedMessage& message : messages_) {
    wire::Delivery& delivery = *expected.add_deliveries();
    delivery.set_token(message.position());
    delivery.set_attempt(message.state.attempts());
    frames.AddDelivery(1, delivery, {&message.content, 1}, /*may_join_run=*/true);
    *delivery.add_messages() = message.content.ToMessage();
  }
  wire::Frame sent;
  std::move(frames).ForEach(
      [&](core::ConnectionId, wire::OutgoingFrame& frame) { sent.MergeFrom(std::move(frame).Decode()); });
  EXPECT_LT(sent.deliveries_size(), expected.deliveries_size() / 4);
  EXPECT_EQ(test_support::WithoutRuns(sent).DebugString(), expected.DebugString());
}

TEST_P(RunsTest, AReceiptGoesOutBeforeTheDeliveriesOfOtherConnections) {
  core::OutgoingFrames frames;
  wire::Delivery delivery;
  delivery.set_token(1);
  for (const core::ConnectionId receiver : {1, 3})
    frames.AddDelivery(receiver, delivery, {&messages_[0].content, 1}, /*may_join_run=*/true);
  frames.To(2).add_receipts();
  std::vector<core::ConnectionId> order;
  std::move(frames).ForEach([&](core::ConnectionId to, wire::OutgoingFrame&) { order.push_back(to); });
  ASSERT_EQ(order.size(), 3U);
  EXPECT_EQ(order[0], 2U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RunsTest, ::testing::Range(0, 3));

TEST(RepeatsTest, LargeEnvelopesCloseASegmentEvenIfTheyAreRepeats) {
  wire::Message message;
  message.add_headers()->set_value(std::string(16'000, 'x'));
  ListWriter writer;
  uint64_t count = 0;
  while (!writer.full()) {
    message.mutable_id()->set_number(++count);
    writer.Add({EncodedMessage(wire::Message(message))});
  }
  EXPECT_THAT(count, ::testing::AllOf(::testing::Gt(5), ::testing::Lt(20)));
}

TEST(RepeatsTest, ADamagedCountIsRefusedBeforeItTakesMemory) {
  storage::MessageList list;
  list.add_messages()->set_repeats(1);
  EXPECT_FALSE(ExpandRepeats(list));
  list.Clear();
  list.add_messages()->mutable_message();
  list.add_messages()->set_repeats(UINT32_MAX);
  EXPECT_FALSE(ExpandRepeats(list));
}

}  // namespace
}  // namespace waybill::records
