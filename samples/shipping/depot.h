#pragma once

#include "shipping.waybill.h"

// Ordinary handlers that keep their data in the context's state. A workflow makes each call exactly once, so
// they need no check for repeats.
namespace shipping {

class Warehouse : public StockSkeleton {
 public:
  absl::StatusOr<Shelf> Restock(waybill::Context& context, const Items& items) override;
  absl::StatusOr<Reservation> Reserve(waybill::Context& context, const Items& items) override;
  absl::Status Release(waybill::Context& context, const Items& items) override;
  absl::Status Dispatch(waybill::Context& context, const Items& items) override;
};

// It does not deliver to Antarctica, "AQ".
class ParcelCarrier : public CarrierSkeleton {
 public:
  absl::StatusOr<Booking> Book(waybill::Context& context, const Parcel& parcel) override;
  absl::Status Unbook(waybill::Context& context, const Parcel& parcel) override;
};

}  // namespace shipping
