// Equal messages are equal bytes, whatever the order of their maps.

#include "tests/atomic/fixture.h"
#include "waybill/testing/test_context.h"

namespace waybill::atomic_test {
namespace {

// The same counts each time, added in an order that depends on `first`.
probe::Basket BasketStartingAt(int first) {
  constexpr int kItems = 50;
  probe::Basket basket;
  for (int i = first; i < first + kItems; ++i) (*basket.mutable_counts())[std::to_string(i % kItems)] = 1;
  return basket;
}

using EncodingTest = OneNodeTest;

TEST_F(EncodingTest, ARequestOrEventWithAMapRepeatsUnderItsIdempotencyKey) {
  ASSERT_EQ(broker_.Connect("Audit").Subscribe("bought"), absl::OkStatus());
  for (int first = 0; first < 10; ++first) {
    const Client client = broker_.Connect("Caller");
    const probe::Basket basket = BasketStartingAt(first);
    EXPECT_EQ(ProbeProxy(client, "Shop").Buy(basket, {.idempotency_key = "once"}), absl::OkStatus());
    EXPECT_EQ(client.Publish("bought", basket, {.idempotency_key = "once"}).status(), absl::OkStatus());
  }
  EXPECT_EQ(inspector_.Queue("Shop").messages(), 1);
  EXPECT_EQ(inspector_.Queue("Audit").messages(), 1);
}

TEST_F(EncodingTest, AHandlersEqualSendsHaveEqualBytes) {
  testing::TestContext context;
  for (int first = 0; first < 10; ++first) {
    context.Send("Shop", ProbeMethods::kBuy, BasketStartingAt(first));
    context.Publish("bought", BasketStartingAt(first));
  }
  for (const Context::Sent& sent : context.sent()) EXPECT_TRUE(sent.payload == context.sent()[0].payload);
}

}  // namespace
}  // namespace waybill::atomic_test
