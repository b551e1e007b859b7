#pragma once

#include "orders.waybill.h"

// Both services keep their books in the context's state. A change thus commits once, with the reply, and
// they need no database and no check for repeated calls.
namespace sample {

class Warehouse : public StockSkeleton {
 public:
  absl::StatusOr<Book> Restock(waybill::Context& context, const Items& items) override;
  absl::StatusOr<Reservation> Reserve(waybill::Context& context, const Items& items) override;
  absl::Status Release(waybill::Context& context, const Items& items) override;
  absl::Status Ship(waybill::Context& context, const Items& items) override;
};

class Bank : public PaymentSkeleton {
 public:
  absl::StatusOr<Book> Deposit(waybill::Context& context, const Money& money) override;
  absl::StatusOr<Receipt> Charge(waybill::Context& context, const Money& money) override;
  absl::Status Refund(waybill::Context& context, const Money& money) override;
  absl::Status Settle(waybill::Context& context, const Money& money) override;
};

}  // namespace sample
