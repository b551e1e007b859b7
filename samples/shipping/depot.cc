#include "samples/shipping/depot.h"

#include <cstdint>
#include <string>

namespace shipping {
namespace {

// Zero if the order has reserved nothing: an undo also follows a request that was refused.
uint32_t EndReservation(Shelf& shelf, const std::string& order) {
  const uint32_t count = (*shelf.mutable_reserved())[order];
  shelf.mutable_reserved()->erase(order);
  return count;
}

}  // namespace

absl::StatusOr<Shelf> Warehouse::Restock(waybill::Context& context, const Items& items) {
  Shelf& shelf = context.State<Shelf>();
  shelf.set_available(shelf.available() + items.count());
  return shelf;
}

absl::StatusOr<Reservation> Warehouse::Reserve(waybill::Context& context, const Items& items) {
  Shelf& shelf = context.State<Shelf>();
  if (shelf.available() < items.count()) return absl::FailedPreconditionError("out of stock");
  shelf.set_available(shelf.available() - items.count());
  (*shelf.mutable_reserved())[items.order()] += items.count();
  return Reservation();
}

absl::Status Warehouse::Release(waybill::Context& context, const Items& items) {
  Shelf& shelf = context.State<Shelf>();
  shelf.set_available(shelf.available() + EndReservation(shelf, items.order()));
  return absl::OkStatus();
}

absl::Status Warehouse::Dispatch(waybill::Context& context, const Items& items) {
  Shelf& shelf = context.State<Shelf>();
  shelf.set_dispatched(shelf.dispatched() + EndReservation(shelf, items.order()));
  return absl::OkStatus();
}

absl::StatusOr<Booking> ParcelCarrier::Book(waybill::Context& context, const Parcel& parcel) {
  if (parcel.country() == "AQ") return absl::FailedPreconditionError("no delivery to AQ");
  Booking& booking = context.State<Booking>();
  if (!booking.label().empty()) return absl::AlreadyExistsError(parcel.id() + " is booked already");
  booking.set_label(parcel.country() + "-" + parcel.id());
  return booking;
}

absl::Status ParcelCarrier::Unbook(waybill::Context& context, const Parcel& /*parcel*/) {
  context.State<Booking>().Clear();
  return absl::OkStatus();
}

}  // namespace shipping
