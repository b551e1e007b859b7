#include "samples/orders/order_saga.h"

#include <string>
#include <string_view>

namespace sample {
namespace {

void Announce(OrderSaga::Step& step, std::string_view topic, const absl::Status& status) {
  OrderEnded ended;
  ended.set_id(step.data().id());
  ended.set_failure(std::string(status.message()));
  step.context().Publish(topic, ended);
}

}  // namespace

OrderSaga::OrderSaga(absl::Duration timeout) : Saga("sample.Orders") {
  StartOn(OrdersMethods::kPlace, [timeout](Step& step, const Order& placed) {
    Order& order = step.data() = placed;
    order.mutable_items()->set_order(order.id());
    order.mutable_price()->set_order(order.id());
    step.Request("Stock", StockMethods::kReserve, order.items(), OrdersMethods::kOnReserved);
    step.Undo("Stock", StockMethods::kRelease, order.items());
    step.Become(Order::RESERVING, timeout);
  });

  In(Order::RESERVING).On(OrdersMethods::kOnReserved, [timeout](Step& step, const Reservation&) {
    step.Request("Payment", PaymentMethods::kCharge, step.data().price(), OrdersMethods::kOnCharged);
    step.Undo("Payment", PaymentMethods::kRefund, step.data().price());
    step.Become(Order::CHARGING, timeout);
  });

  In(Order::CHARGING).On(OrdersMethods::kOnCharged, [](Step& step, const Receipt&) {
    step.context().Send("Stock", StockMethods::kShip, step.data().items());
    step.context().Send("Payment", PaymentMethods::kSettle, step.data().price());
    Announce(step, "orders.completed", absl::OkStatus());
    step.Complete();
  });

  // With no rule of its own, a failure or a timeout sends the undos and ends here.
  OnCompensated([](Step& step, const absl::Status& why) { Announce(step, "orders.compensated", why); });
}

}  // namespace sample
