#pragma once

#include "absl/time/time.h"
#include "orders.waybill.h"
#include "waybill/saga.h"

namespace sample {

// Reserves an order's items, then charges its customer. If either fails or takes longer than `timeout`,
// both are taken back.
class OrderSaga final : public waybill::Saga<Order, Order::Phase> {
 public:
  explicit OrderSaga(absl::Duration timeout);
};

}  // namespace sample
