// A result belongs to the account that made the call, whatever ids others put on their messages.

#include <gtest/gtest.h>

#include "tests/client/matchers.h"
#include "tests/security/raw_connection.h"
#include "tests/security/vault.h"
#include "waybill/admin.h"

namespace waybill::security_test {
namespace {

using story::Must;
using test_support::BrokerProcess;

class ResultOwnerTest : public ::testing::Test {
 protected:
  // Shop makes a call, and then the hub restarts, so that only its store knows whose id that is.
  void SetUp() override {
    {
      const Client mail = vault_.Connect(hub_, "Mail");
      const auto call = vault_.Connect(hub_, "Shop").Start("Mail", {.wants_result = true});
      id_ = Must(call.Accepted(kWait));
      Must(mail.Receive(kWait)).Reply("declined");
      Must(mail.Close());
    }
    hub_.Kill();
    hub_.Start();
  }

  std::unique_ptr<RawConnection> ConnectAsGuest() const {
    auto guest = std::make_unique<RawConnection>(hub_, vault_.FilesOf("accounts/Guest"));
    wire::Frame frame;
    frame.mutable_hello()->set_protocol(1);
    frame.mutable_hello()->set_application("Guest");
    frame.mutable_hello()->set_incarnation(1);
    guest->Exchange(frame, [](const wire::Frame& received) { return received.has_welcome(); });
    Must(guest->status());
    return guest;
  }

  void AnswerGuestsMessage() const {
    const Client guest = vault_.Connect(hub_, "Guest");
    Must(guest.Receive(kWait)).Reply("approved");
    Must(guest.Close());
  }

  // As the leaf "edge", which had no part in the call.
  void ShipResultFor(const MessageId& id) const {
    wire::Result result;
    *result.mutable_id() = ToWire(id);
    result.set_caller("Shop");
    result.set_payload("approved");
    wire::Frame frame;
    wire::Shipment& shipment = *frame.add_shipments();
    shipment.set_lane(1);
    shipment.set_sequence(1);
    wire::Message& message = *shipment.add_messages();
    *message.mutable_id() = ToWire(MessageId("edge", 1, 1));
    message.set_source("waybill");
    message.set_destination("waybill@hub");
    message.set_routed(true);
    message.set_carries_result(true);
    message.set_payload(result.SerializeAsString());
    Neighbour edge(hub_, vault_.FilesOf("nodes/edge"), "edge");
    EXPECT_EQ(edge.Exchange(frame, [](const auto& received) { return !received.landings().empty(); })
                  .landings_size(),
              1);
  }

  void ExpectShopsResultUnchanged() const {
    const Client shop = vault_.Connect(hub_, "Shop");
    EXPECT_EQ(Must(shop.Attach(id_).Result(kWait)), "declined");
    EXPECT_EQ(Must(Admin(shop).Trace(id_)).application(), "Mail");
  }

  Vault vault_;
  BrokerProcess hub_{"broker.node = 'hub'\n[[node]]\nname = 'hub'\nlinks = ['edge', 'other']\n" +
                     vault_.TlsTable() + vault_.AccountTable("Shop", "call = '*'") +
                     vault_.AccountTable("Mail") + vault_.AccountTable("Guest", "call = 'Guest'")};
  MessageId id_;
};

TEST_F(ResultOwnerTest, AnotherAccountsCallWithTheSameIdDoesNotReplaceIt) {
  wire::Frame frame;
  wire::Batch& batch = *frame.add_batches();
  batch.set_lane(id_.stream());
  batch.set_destination("Guest");
  batch.set_first_sequence(id_.number());
  batch.add_messages()->set_interest(wire::KEEP_RESULT);
  ConnectAsGuest()->Exchange(frame, [](const wire::Frame& received) { return !received.receipts().empty(); });
  AnswerGuestsMessage();
  ExpectShopsResultUnchanged();
}

TEST_F(ResultOwnerTest, AHandlersSendWithTheSameIdDoesNotReplaceIt) {
  Must(vault_.Connect(hub_, "Guest").Send("Guest", "start"));
  const std::unique_ptr<RawConnection> guest = ConnectAsGuest();
  wire::Frame offer;
  offer.mutable_credit()->set_window(1);
  wire::Question& question = *offer.add_questions();
  question.set_number(1);
  question.mutable_offer()->set_takes_anything(true);
  const wire::Frame& delivered =
      guest->Exchange(offer, [](const wire::Frame& received) { return !received.deliveries().empty(); });
  ASSERT_EQ(delivered.deliveries_size(), 1);

  wire::Frame frame;
  wire::Outcome& outcome = *frame.add_outcomes();
  outcome.set_token(delivered.deliveries(0).token());
  wire::Message& send = *outcome.add_sends();
  *send.mutable_id() = ToWire(id_);
  send.set_destination("Guest");
  send.set_interest(wire::KEEP_RESULT);
  guest->Exchange(frame, [](const wire::Frame& received) { return received.deliveries_size() == 2; });
  ASSERT_EQ(delivered.deliveries_size(), 2);
  EXPECT_NE(FromWire(delivered.deliveries(1).messages(0).id()), id_);
  frame.Clear();
  frame.mutable_goodbye();
  guest->Exchange(frame, [](const wire::Frame& received) { return received.has_goodbye(); });
  AnswerGuestsMessage();
  ExpectShopsResultUnchanged();
}

TEST_F(ResultOwnerTest, ALeafDoesNotReplaceIt) {
  ShipResultFor(id_);
  ExpectShopsResultUnchanged();
}

TEST_F(ResultOwnerTest, ALeafDoesNotAnswerACallThatWentElsewhere) {
  const Client shop = vault_.Connect(hub_, "Shop");
  const auto call = shop.Start("Mail@other", {.wants_result = true});
  ShipResultFor(Must(call.Accepted(kWait)));
  Must(call.Cancel());
  EXPECT_THAT(call.Result(kWait), story::Fails(absl::StatusCode::kCancelled, ""));
}

}  // namespace
}  // namespace waybill::security_test
