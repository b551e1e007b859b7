#include "samples/shipping/shipping.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace shipping {
namespace {

constexpr uint32_t kCentsThatNeedApproval = 10'000;

Items ItemsOf(const Order& order) {
  Items items;
  items.set_item(order.item());
  items.set_count(order.countries_size());
  items.set_order(order.id());
  return items;
}

waybill::Task<> AwaitApproval(waybill::Workflow& flow) {
  const absl::StatusOr<Approval> approval = co_await flow.Signal(ShippingMethods::kApprove, absl::Hours(48));
  if (!approval.ok()) co_return approval.status();
  if (!approval->approved()) co_return absl::FailedPreconditionError("the order was not approved");
  co_return absl::OkStatus();
}

waybill::Task<Booking> BookParcel(waybill::Workflow& flow, const Order& order, int index) {
  Parcel parcel;
  parcel.set_id(absl::StrCat(order.id(), "/", index + 1));
  parcel.set_country(order.countries(index));
  flow.Undo("Carrier", CarrierMethods::kUnbook, parcel);
  co_return co_await flow.Call("Carrier", CarrierMethods::kBook, parcel);
}

// Books them all at the same time, and adds their labels to the receipt.
waybill::Task<> BookParcels(waybill::Workflow& flow, const Order& order, Receipt& receipt) {
  std::vector<waybill::Task<Booking>> tasks;
  tasks.reserve(order.countries_size());
  for (int index = 0; index < order.countries_size(); ++index)
    tasks.push_back(BookParcel(flow, order, index));
  const std::vector<absl::StatusOr<Booking>> bookings = co_await flow.All(std::move(tasks));
  for (const absl::StatusOr<Booking>& booking : bookings) {
    if (!booking.ok()) co_return booking.status();
    receipt.add_labels(booking->label());
  }
  co_return absl::OkStatus();
}

}  // namespace

// Whenever it returns an error, the undos that it has noted are sent.
waybill::Task<Receipt> ShippingWorkflow::Ship(waybill::Workflow& flow, Order order) {
  if (order.item().empty() || order.countries().empty())
    co_return absl::InvalidArgumentError("an order needs an item and a country");
  Receipt receipt;
  if (ChecksCard(flow)) {
    const absl::Status valid =
        co_await flow.Run("check card", [&](waybill::Step&) { return cards_.Check(order.card()); });
    if (!valid.ok()) co_return valid;
    receipt.set_card_checked(true);
  }

  flow.SetStatus("reserving");
  const Items items = ItemsOf(order);
  flow.Undo("Stock", StockMethods::kRelease, items);
  const absl::StatusOr<Reservation> reserved = co_await flow.Call("Stock", StockMethods::kReserve, items);
  if (!reserved.ok()) co_return reserved.status();

  if (order.cents() >= kCentsThatNeedApproval) {
    flow.SetStatus("waiting for approval");
    const absl::Status approved = co_await AwaitApproval(flow);
    if (!approved.ok()) co_return approved;
  }
  if (order.cooling_off_ms() > 0) {
    flow.SetStatus("cooling off");
    const absl::Status slept = co_await flow.Sleep(absl::Milliseconds(order.cooling_off_ms()));
    if (!slept.ok()) co_return slept;
  }

  flow.SetStatus("booking");
  const absl::Status booked = co_await BookParcels(flow, order, receipt);
  if (!booked.ok()) co_return booked;

  flow.SetStatus("charging");
  const absl::StatusOr<std::string> payment =
      co_await flow.Run("charge", [&](waybill::Step& step) { return cards_.Charge(order, step.id()); });
  if (!payment.ok()) co_return payment.status();

  flow.SetStatus("shipped");
  flow.Send("Stock", StockMethods::kDispatch, items);
  receipt.set_payment(*payment);
  receipt.set_pickup_code(absl::StrCat(absl::Dec(flow.Random() % 1'000'000, absl::kZeroPad6)));
  co_return receipt;
}

bool ShippingWorkflow::ChecksCard(waybill::Workflow& flow) const {
  if (release_ == Release::kFirst) return false;
  if (release_ == Release::kCareless) return true;
  return flow.Changed("check card");
}

}  // namespace shipping
