// The saga and both services, through a broker in this process whose clock moves only when told.
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "samples/orders/books.h"
#include "samples/orders/order_saga.h"
#include "waybill/testing/test_broker.h"
#include "waybill/testing/test_context.h"

namespace sample {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Items Lamps(uint32_t count) {
  Items items;
  items.set_item("lamp");
  items.set_count(count);
  return items;
}

Money Cents(uint32_t cents) {
  Money money;
  money.set_customer("c-1");
  money.set_cents(cents);
  return money;
}

std::string TextOf(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return absl::StrJoin(absl::StrSplit(text, '\n', absl::SkipEmpty()), " ");
}

class OrderSagaTest : public ::testing::Test {
 protected:
  void SetUp() override {
    shop_.Subscribe<OrderEnded>("orders.*", [this](waybill::Context& context, const OrderEnded& ended) {
      endings_.push_back(context.topic() + ": " + ended.failure());
      return absl::OkStatus();
    });
    ASSERT_EQ(shop_.Start(), absl::OkStatus());
    ASSERT_EQ(orders_.Add(saga_).Start(), absl::OkStatus());
    ASSERT_EQ(stock_.Add(warehouse_).Start(), absl::OkStatus());
    ASSERT_EQ(payment_.Add(bank_).Start(), absl::OkStatus());
    ASSERT_TRUE(StockProxy(shop_.client(), "Stock").Restock(Lamps(10)).ok());
    ASSERT_TRUE(PaymentProxy(shop_.client(), "Payment").Deposit(Cents(5000)).ok());
  }

  void Place(const Items& items, const Money& price) {
    Order order;
    order.set_id("order-1");
    *order.mutable_items() = items;
    *order.mutable_price() = price;
    ASSERT_EQ(OrdersProxy(shop_.client(), "Orders").Place(order), absl::OkStatus());
    broker_.Settle();
  }

  std::string Shelf() { return TextOf(*StockProxy(shop_.client(), "Stock").Restock(Lamps(0))); }
  std::string Account() { return TextOf(*PaymentProxy(shop_.client(), "Payment").Deposit(Cents(0))); }

  waybill::testing::TestBroker broker_;
  std::vector<std::string> endings_;
  OrderSaga saga_{absl::Minutes(5)};
  Warehouse warehouse_;
  Bank bank_;
  waybill::ServiceApplication shop_{"Shop", broker_.client_options()};
  waybill::ServiceApplication orders_{"Orders", broker_.client_options()};
  waybill::ServiceApplication stock_{"Stock", broker_.client_options()};
  waybill::ServiceApplication payment_{"Payment", broker_.client_options()};
};

TEST_F(OrderSagaTest, CompletesAndIsNotTimedOutLater) {
  Place(Lamps(2), Cents(3000));
  broker_.Advance(absl::Hours(1));

  EXPECT_THAT(endings_, ElementsAre("orders.completed: "));
  EXPECT_EQ(Shelf(), "available: 8 spent: 2");
  EXPECT_EQ(Account(), "available: 2000 spent: 3000");
}

TEST_F(OrderSagaTest, ChargesNothingWhenOutOfStock) {
  Place(Lamps(11), Cents(3000));

  EXPECT_THAT(endings_, ElementsAre("orders.compensated: out of stock"));
  EXPECT_EQ(Shelf(), "available: 10");
  EXPECT_EQ(Account(), "available: 5000");
}

TEST_F(OrderSagaTest, ReleasesTheItemsWhenTheChargeIsRefused) {
  Place(Lamps(2), Cents(5001));

  EXPECT_THAT(endings_, ElementsAre("orders.compensated: not enough money"));
  EXPECT_EQ(Shelf(), "available: 10");
}

TEST_F(OrderSagaTest, TimesOutAndRefundsTheLateCharge) {
  ASSERT_EQ(payment_.Shutdown(), absl::OkStatus());
  Place(Lamps(2), Cents(3000));
  broker_.Advance(absl::Minutes(4));
  EXPECT_THAT(endings_, IsEmpty());

  broker_.Advance(absl::Minutes(1));
  EXPECT_THAT(endings_, ElementsAre("orders.compensated: timed out in CHARGING"));

  waybill::ServiceApplication back("Payment", broker_.client_options());
  ASSERT_EQ(back.Add(bank_).Start(), absl::OkStatus());
  EXPECT_EQ(Account(), "available: 5000");
  EXPECT_EQ(Shelf(), "available: 10");
}

TEST(WarehouseTest, AReleaseWithoutAReservationChangesNothing) {
  waybill::testing::TestContext context({.key = "lamp"});
  Book book;
  book.set_available(3);
  context.SetState(book);

  EXPECT_EQ(Warehouse().Release(context, Lamps(2)), absl::OkStatus());
  EXPECT_EQ(TextOf(context.State<Book>()), "available: 3");
}

}  // namespace
}  // namespace sample
