// A call that fails for good while nobody waits for its result.

#include <atomic>

#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

// The parameter is the node where the call begins. Its handler is on the hub.
class UnseenFailureTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const Client shop = Connect(origin_.address(), "Shop");
    id_ = Must(shop.Start("Pay@hub", {.payload = "charge", .wants_result = true}, {.key = "k"}).Accepted());
    Must(shop.Send("Pay@hub", "next", {.key = "k"}));
    Must(shop.Close());
    worker_.emplace(nodes_.hub.address(), "Pay",
                    [this](Context&, const std::string& payload) -> absl::StatusOr<std::string> {
                      if (payload == "charge" && declines_) return absl::InvalidArgumentError("declined");
                      return "paid";
                    });
    AwaitUnseen(1);
  }

  void AwaitUnseen(uint64_t count) const {
    operator_.AwaitStatus([&](const admin::NodeStatus& status) {
      uint64_t unseen = 0;
      for (const auto& application : status.applications()) unseen += application.unseen();
      for (const auto& transit : status.transits()) unseen += transit.unseen();
      return unseen == count;
    });
  }

  absl::StatusOr<std::string> Fetch() const {
    return Connect(origin_.address(), "Shop").Attach(id_).Result(kPatience);
  }

  TwoNodes nodes_{R"(
    [[application]]
    name = "Pay"
    hold_key_on_dead_letter = true
    faults = "Alarms"
    [[application]]
    name = "Alarms")"};
  BrokerProcess& origin_ = GetParam() == "hub" ? nodes_.hub : nodes_.edge;
  const Operator operator_{origin_.address()};
  MessageId id_;
  std::atomic<bool> declines_ = true;
  std::optional<Worker> worker_;
};

TEST_P(UnseenFailureTest, IsListedLoggedAndTracedButHoldsNoKeyAndRaisesNoFault) {
  const admin::Response letters = Must(operator_.Ask("list_dead {}"));
  ASSERT_EQ(letters.messages_size(), 1);
  EXPECT_EQ(letters.messages(0).reason(), Report::UNSEEN);
  EXPECT_EQ(letters.messages(0).message().payload(), "charge");
  EXPECT_EQ(letters.messages(0).last_error().message(), "declined");
  EXPECT_THAT(origin_.process().AwaitLine("unseen"), HasSubstr(id_.ToString()));
  EXPECT_THAT(worker_->Await(2), ElementsAre("charge", "next"));
  EXPECT_EQ(Operator(nodes_.hub.address()).StatusOf("Alarms").accepted(), 0);
  EXPECT_EQ(Must(Admin(Connect(origin_.address(), "Shop")).Trace(id_)).reason(), Report::UNSEEN);
}

TEST_P(UnseenFailureTest, OutlastsARestartAndGoesOnceItsResultIsFetched) {
  origin_.Kill();
  origin_.Start();
  EXPECT_EQ(Must(Operator(origin_.address()).Ask("list_dead {}")).messages_size(), 1);
  EXPECT_THAT(Fetch(), Fails(kInvalidArgument, "declined"));
  AwaitUnseen(0);
  EXPECT_THAT(Must(operator_.Ask("list_dead {}")).messages(), IsEmpty());
  EXPECT_THAT(Fetch(), Fails(kInvalidArgument, "declined"));
}

TEST_P(UnseenFailureTest, IsRetriedByItsIdButNotWithAllDeadLetters) {
  declines_ = false;
  EXPECT_EQ(Must(operator_.Ask("retry_dead {}")).affected(), 0);
  EXPECT_EQ(Must(operator_.Ask("retry_dead { id $ID }", id_)).affected(), 1);
  EXPECT_EQ(Must(Fetch()), "paid");
}

TEST_P(UnseenFailureTest, IsRetriedByItsReason) {
  declines_ = false;
  EXPECT_EQ(Must(operator_.Ask("retry_dead { reason: UNSEEN }")).affected(), 1);
  EXPECT_EQ(Must(Fetch()), "paid");
}

TEST_P(UnseenFailureTest, AFailureThatItsCallerGetsIsNone) {
  const Client shop = Connect(origin_.address(), "Shop");
  EXPECT_THAT(shop.Start("Pay@hub", {.payload = "charge", .wants_result = true}).Result(kPatience),
              Fails(kInvalidArgument, "declined"));
  EXPECT_EQ(Must(operator_.Ask("list_dead {}")).messages_size(), 1);
}

INSTANTIATE_TEST_SUITE_P(From, UnseenFailureTest, ::testing::Values("hub", "edge"),
                         [](const auto& node) { return node.param; });

}  // namespace
}  // namespace waybill::faults
