// Kept results have bounds, and an idempotency key knows equal requests.

#include "cart.waybill.h"
#include "tests/faults/fixture.h"
#include "waybill/service_application.h"

namespace waybill::faults {
namespace {

class KeptResultsTest : public ::testing::Test {
 protected:
  // Makes calls with replies of 100 KiB that nobody fetches.
  std::vector<MessageId> CallAndLeave(int count) {
    std::vector<MessageId> ids;
    const Client caller = Connect(broker_.address(), "Shop");
    ids.reserve(count);
    for (int i = 0; i < count; ++i)
      ids.push_back(Must(caller.Start("Pay", {.wants_result = true}).Accepted()));
    Must(caller.Close());
    const Worker worker(broker_.address(), "Pay", [this](Context&, const std::string&) { return reply_; });
    operator_.AwaitMessages("Pay", 0);
    return ids;
  }

  absl::Status Fetch(const MessageId& id) const { return shop_.Attach(id).Result(kPatience).status(); }

  const std::string reply_ = std::string(100 * kKiB, 'r');
  BrokerProcess broker_{"broker.results_size = '1MiB'"};
  const Operator operator_{broker_.address()};
  const Client shop_ = Connect(broker_.address(), "Shop");
};

TEST_F(KeptResultsTest, AtTheLimitFetchedResultsGoFirst) {
  const std::vector<MessageId> unfetched = CallAndLeave(4);
  const std::vector<MessageId> fetched = CallAndLeave(5);
  for (const MessageId& id : fetched) Must(Fetch(id));
  CallAndLeave(4);
  operator_.AwaitStatus([](const auto& status) { return status.result_bytes() <= kMiB; });
  EXPECT_GE(operator_.Status().drops().fetched_results(), 3);
  EXPECT_EQ(operator_.Status().drops().replies(), 0);
  for (const MessageId& id : unfetched) EXPECT_THAT(Fetch(id), IsOk());
}

TEST_F(KeptResultsTest, ThenTheOldestRepliesGoAndTheirCallersLearnThatTheCallRan) {
  const MessageId oldest = CallAndLeave(1).front();
  CallAndLeave(12);
  const MessageId newest = CallAndLeave(1).front();
  operator_.AwaitStatus([](const auto& status) { return status.result_bytes() <= kMiB; });
  EXPECT_GE(operator_.Status().drops().replies(), 4);
  EXPECT_THAT(Fetch(oldest), Fails(kDataLoss, "ran; reply dropped"));
  EXPECT_THAT(Fetch(oldest), story::FailsHaving(Progress::kRan));
  EXPECT_THAT(Fetch(newest), IsOk());
}

TEST_F(KeptResultsTest, ALowerKeepTimeAppliesToThoseAlreadyKept) {
  const MessageId id = CallAndLeave(3).front();
  EXPECT_GT(operator_.Status().result_bytes(), 3 * reply_.size());
  broker_.Reload("broker.keep_results = '1s'");
  operator_.AwaitStatus([](const auto& status) { return status.result_bytes() == 0; });
  EXPECT_FALSE(Fetch(id).ok());
}

class Cart final : public CartSkeleton {
 public:
  absl::Status Fill(Context& /*context*/, const Items& /*items*/) override { return absl::OkStatus(); }
};

std::string EncodedItem(const std::string& name, int count) {
  Items items;
  (*items.mutable_counts())[name] = count;
  return items.SerializeAsString();
}

TEST(IdempotencyTest, ARequestWithItsMapInAnotherOrderIsARepeatAlsoAfterARestart) {
  BrokerProcess broker;
  Cart cart;
  ServiceApplication application("Cart", {.broker = broker.address(), .connect_timeout = kPatience});
  Must(application.Add(cart).Start());
  Must(application.Shutdown());
  const auto fill = [&](const std::string& payload) {
    return Connect(broker.address(), "Shop")
        .Start("Cart", {.method = "waybill.faults.Cart/Fill", .payload = payload},
               {.idempotency_key = "once"})
        .Accepted(kPatience);
  };

  const MessageId first = Must(fill(EncodedItem("bolt", 1) + EncodedItem("nut", 2)));
  EXPECT_EQ(Must(fill(EncodedItem("nut", 2) + EncodedItem("bolt", 1))), first);
  broker.Kill();
  broker.Start();
  EXPECT_EQ(Must(fill(EncodedItem("nut", 2) + EncodedItem("bolt", 1))), first);
  EXPECT_THAT(fill(EncodedItem("nut", 1) + EncodedItem("bolt", 2)), Fails(kAlreadyExists, ""));
  EXPECT_EQ(Operator(broker.address()).StatusOf("Cart").messages(), 1);
}

}  // namespace
}  // namespace waybill::faults
