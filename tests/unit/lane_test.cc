// The two ends of a lane, against each other.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <vector>

#include "rpc/wire/lane_mark.h"
#include "rpc/wire/send_lane.h"

namespace waybill::wire {
namespace {

using ::testing::ElementsAre;

constexpr LaneCredit kCredit{.messages = 8, .bytes = 1000};

void Push(SendLane<int>& lane, int ticket, std::string payload = "") {
  Message message;
  message.set_payload(std::move(payload));
  lane.Push(std::move(message), ticket);
}

Batch NextBatch(SendLane<int>& lane) {
  OutgoingFrame outgoing;
  size_t frame_bytes = 0;
  lane.Fill(outgoing, kCredit, frame_bytes);
  const Frame frame = std::move(outgoing).Decode();
  return frame.batches().empty() ? Batch() : frame.batches(0);
}

Receipt ReceiptUpTo(uint64_t sequence) {
  Receipt receipt;
  receipt.set_sequence(sequence);
  return receipt;
}

// A sender, a receiver that refuses messages at random, and a connection that breaks.
class LossyLane {
 public:
  explicit LossyLane(uint64_t seed) : random_(seed) {}

  void Run(int messages) {
    for (int pushed = 0; pushed < messages || sender_.size() > 0;) {
      const uint64_t roll = random_() % 20;
      if (roll < 6 && pushed < messages) {
        Push(sender_, pushed, std::to_string(pushed));
        ++pushed;
      } else if (roll < 10) {
        if (Batch batch = NextBatch(sender_); !batch.messages().empty()) batches_.push_back(std::move(batch));
      } else if (roll < 14) {
        Receive();
      } else if (roll < 18) {
        Confirm();
      } else {
        Disconnect(/*crash=*/roll == 19);
      }
      ASSERT_LE(mark_.state().exceptions_size(), kCredit.messages);
      if (::testing::Test::HasFailure()) return;
    }
  }

  std::vector<int> stored;
  std::vector<int> told_accepted;
  int told_refused = 0;

 private:
  void Receive() {
    if (batches_.empty()) return;
    const Batch& batch = batches_.front();
    ASSERT_EQ(mark_.Begin(batch), absl::OkStatus());
    const size_t before = stored.size();
    uint64_t sequence = batch.first_sequence();
    for (const Message& message : batch.messages()) {
      if (!mark_.IsRepeat(sequence++)) Decide(message);
    }
    // As in the broker, a mark is saved only along with a message.
    if (stored.size() > before) saved_ = mark_.state();
    mark_.FillReceipt(batch, receipts_.emplace_back());
    batches_.pop_front();
  }

  void Decide(const Message& message) {
    if (random_() % 3 == 0) {
      Status refusal;
      refusal.set_code(1 + static_cast<int>(random_() % 2));
      return mark_.Refuse(refusal);
    }
    stored.push_back(std::stoi(message.payload()));
    mark_.Accept();
  }

  void Confirm() {
    if (receipts_.empty()) return;
    sender_.Confirm(receipts_.front(), [this](int ticket, const Exception* exception) {
      if (exception == nullptr) return told_accepted.push_back(ticket);
      ++told_refused;
    });
    receipts_.pop_front();
  }

  void Disconnect(bool crash) {
    batches_.clear();
    receipts_.clear();
    sender_.Rewind();
    if (crash) mark_ = LaneMark(saved_);
  }

  std::mt19937_64 random_;
  SendLane<int> sender_{1, "Mail", PERSISTENT};
  LaneMark mark_;
  Receipt saved_;
  std::deque<Batch> batches_;
  std::deque<Receipt> receipts_;
};

TEST(LaneTest, ExactlyWhatTheSenderIsToldWasAcceptedIsStoredOnceAndInOrder) {
  constexpr int kMessages = 200;
  for (uint64_t seed = 1; seed <= 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    LossyLane lane(seed);
    lane.Run(kMessages);
    EXPECT_EQ(lane.stored, lane.told_accepted);
    EXPECT_TRUE(std::ranges::is_sorted(lane.stored));
    EXPECT_GT(lane.told_refused, 0);
    EXPECT_EQ(lane.told_accepted.size() + lane.told_refused, kMessages);
  }
}

TEST(LaneTest, TheSenderKeepsWithinItsCreditButOneMessageAlwaysGoes) {
  SendLane<int> lane(1, "Mail", PERSISTENT);
  Push(lane, 0, std::string(2 * kCredit.bytes, 'x'));
  for (int ticket = 1; ticket < 20; ++ticket) Push(lane, ticket);
  EXPECT_EQ(NextBatch(lane).messages_size(), 1);
  EXPECT_EQ(NextBatch(lane).messages_size(), 0);
  lane.Confirm(ReceiptUpTo(1), [](int, const Exception*) {});
  EXPECT_EQ(NextBatch(lane).messages_size(), kCredit.messages);
}

// A message of 100 bytes, under a limit that has been lowered to 10.
class LoweredLimitTest : public ::testing::Test {
 protected:
  LoweredLimitTest() { Push(lane_, 0, std::string(100, 'x')); }

  Message Send(size_t max_payload_bytes) {
    OutgoingFrame frame;
    size_t frame_bytes = 0;
    lane_.Rewind();
    lane_.Fill(frame, {.messages = 8, .bytes = 1000, .max_payload_bytes = max_payload_bytes}, frame_bytes);
    return std::move(frame).Decode().batches(0).messages(0);
  }

  // The refusal that the lane reports, or "accepted".
  std::string Confirm(const Receipt& receipt) {
    std::string told;
    lane_.Confirm(receipt, [&](int, const Exception* exception) {
      told = exception == nullptr ? "accepted" : exception->refusal().message();
    });
    EXPECT_EQ(lane_.bytes(), 0);
    return told;
  }

  SendLane<int> lane_{1, "Mail", PERSISTENT};
};

TEST_F(LoweredLimitTest, WhatIsSentInTheMessagesPlaceIsRefusedUnderAnyLimit) {
  const Message sent = Send(10);
  EXPECT_EQ(sent.payload(), "");
  const absl::Status refusal = CheckMessage(sent, PERSISTENT, UINT64_MAX);
  ASSERT_FALSE(refusal.ok());

  // The receipt is lost, and the limit is raised again.
  LaneMark mark;
  mark.Refuse(Encode(refusal, DID_NOT_RUN));
  EXPECT_FALSE(CheckMessage(Send(1000), PERSISTENT, 1000).ok());
  EXPECT_THAT(Confirm(mark.state()), ::testing::HasSubstr("100 bytes, over the broker's limit of 10"));
}

TEST_F(LoweredLimitTest, AMessageThatWasStoredBeforeIsAccepted) {
  ASSERT_EQ(Send(1000).payload().size(), 100);
  Send(10);
  EXPECT_EQ(Confirm(ReceiptUpTo(1)), "accepted");
}

TEST(LaneTest, AReceiptSettlesNothingThatWasNotSent) {
  SendLane<int> lane(1, "Mail", PERSISTENT);
  Push(lane, 0);
  NextBatch(lane);
  Push(lane, 1);
  std::vector<int> settled;
  lane.Confirm(ReceiptUpTo(99), [&](int ticket, const Exception*) { settled.push_back(ticket); });
  EXPECT_THAT(settled, ElementsAre(0));
}

TEST(LaneTest, AfterALostMarkOnlyWhatWasEverSentIsGivenUp) {
  SendLane<int> lane(1, "Mail", PERSISTENT);
  Push(lane, 0);
  NextBatch(lane);
  lane.Rewind();
  Push(lane, 1);
  std::vector<int> doubtful;
  lane.DropDoubtful([&](int ticket) { doubtful.push_back(ticket); });
  EXPECT_THAT(doubtful, ElementsAre(0));

  LaneMark fresh;
  const Batch batch = NextBatch(lane);
  EXPECT_EQ(batch.first_sequence(), 2);
  EXPECT_EQ(fresh.Begin(batch), absl::OkStatus());
  EXPECT_FALSE(fresh.IsRepeat(2));
}

TEST(LaneTest, TheMarkRefusesAGap) {
  for (const uint64_t first : {uint64_t{0}, uint64_t{2}, UINT64_MAX}) {
    Batch batch;
    batch.set_first_sequence(first);
    batch.add_messages();
    EXPECT_TRUE(absl::IsInvalidArgument(LaneMark().Begin(batch))) << first;
  }
}

}  // namespace
}  // namespace waybill::wire
