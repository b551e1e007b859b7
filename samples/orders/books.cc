#include "samples/orders/books.h"

#include <cstdint>
#include <string>

namespace sample {
namespace {

Book Add(Book& book, uint32_t amount) {
  book.set_available(book.available() + amount);
  return book;
}

bool Hold(Book& book, const std::string& order, uint32_t amount) {
  if (book.available() < amount) return false;
  book.set_available(book.available() - amount);
  (*book.mutable_held())[order] += amount;
  return true;
}

// Zero if the order holds nothing: an undo also follows a request that was refused.
uint32_t EndHold(Book& book, const std::string& order) {
  const uint32_t amount = (*book.mutable_held())[order];
  book.mutable_held()->erase(order);
  return amount;
}

absl::Status GiveBack(Book& book, const std::string& order) {
  book.set_available(book.available() + EndHold(book, order));
  return absl::OkStatus();
}

absl::Status Spend(Book& book, const std::string& order) {
  book.set_spent(book.spent() + EndHold(book, order));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Book> Warehouse::Restock(waybill::Context& context, const Items& items) {
  return Add(context.State<Book>(), items.count());
}

absl::StatusOr<Reservation> Warehouse::Reserve(waybill::Context& context, const Items& items) {
  if (Hold(context.State<Book>(), items.order(), items.count())) return Reservation();
  return absl::FailedPreconditionError("out of stock");
}

absl::Status Warehouse::Release(waybill::Context& context, const Items& items) {
  return GiveBack(context.State<Book>(), items.order());
}

absl::Status Warehouse::Ship(waybill::Context& context, const Items& items) {
  return Spend(context.State<Book>(), items.order());
}

absl::StatusOr<Book> Bank::Deposit(waybill::Context& context, const Money& money) {
  return Add(context.State<Book>(), money.cents());
}

absl::StatusOr<Receipt> Bank::Charge(waybill::Context& context, const Money& money) {
  if (Hold(context.State<Book>(), money.order(), money.cents())) return Receipt();
  return absl::FailedPreconditionError("not enough money");
}

absl::Status Bank::Refund(waybill::Context& context, const Money& money) {
  return GiveBack(context.State<Book>(), money.order());
}

absl::Status Bank::Settle(waybill::Context& context, const Money& money) {
  return Spend(context.State<Book>(), money.order());
}

}  // namespace sample
