// Hosts the application that its first argument names, Billing or Orders, as release SHOP_RELEASE does.

#include <cstdint>
#include <string>

#include "billing.waybill.h"
#include "waybill/saga.h"
#include "waybill/service_application.h"

namespace {

using shop::Account;
using shop::Bill;
using shop::BillingMethods;
using shop::Order;
using shop::OrdersMethods;
using waybill::Context;

constexpr auto kCharging = static_cast<Order::Phase>(0);
constexpr auto kCooling = static_cast<Order::Phase>(1);

#if SHOP_RELEASE == 3
int64_t CentsOf(const Bill& bill) { return bill.cents().amount(); }
void SetCents(Bill& bill, int cents) { bill.mutable_cents()->set_amount(cents); }
#else
int64_t CentsOf(const Bill& bill) { return bill.cents(); }
void SetCents(Bill& bill, int cents) { bill.set_cents(cents); }
#endif

Bill BillFor(const std::string& account, int cents) {
  Bill bill;
  bill.set_account(account);
  SetCents(bill, cents);
  return bill;
}

absl::Status Enter(Context& context, int64_t cents) {
  auto& account = context.State<Account>();
  account.set_cents(account.cents() + cents);
  account.set_entries(account.entries() + 1);
  return absl::OkStatus();
}

class Billing final : public shop::BillingSkeleton {
 public:
  absl::Status Book(Context& context, const Bill& bill) override { return Enter(context, CentsOf(bill)); }
  absl::StatusOr<Account> Charge(Context& context, const Bill& bill) override {
    Enter(context, CentsOf(bill)).IgnoreError();
    return context.State<Account>();
  }
  absl::StatusOr<Account> Show(Context& context, const Bill& /*bill*/) override {
    return context.State<Account>();
  }
#if SHOP_RELEASE == 2
  absl::Status Tip(Context& context, const Bill& bill) override { return Enter(context, CentsOf(bill)); }
#endif
};

// Charges an order, and completes it when a timer has run out. Each end is booked under its own account.
class Orders final : public waybill::Saga<Order, Order::Phase> {
 public:
  Orders() : Saga("shop.Orders") {
    StartOn(OrdersMethods::kPlace, [](Step& step, const Order& order) {
      step.data() = order;
#if SHOP_RELEASE == 2
      if (order.needs_review()) return step.Become(Order::REVIEW);
#endif
      Charge(step);
    });
    In(kCharging)
        .On(OrdersMethods::kOnCharged,
            [](Step& step, const Account& /*account*/) { step.Become(kCooling, absl::Milliseconds(500)); })
        .On(OrdersMethods::kApprove, [](Step& /*step*/, const Order& /*order*/) {});
    In(kCooling).OnTimeout([](Step& step) {
      BookEnd(step, "completed");
      step.Complete();
    });
#if SHOP_RELEASE == 2
    In(Order::REVIEW).On(OrdersMethods::kApprove, [](Step& step, const Order& /*order*/) { Charge(step); });
#endif
    OnCompensated([](Step& step, const absl::Status& /*why*/) { BookEnd(step, "compensated"); });
  }

 private:
  static void Charge(Step& step) {
    step.Request("Billing", BillingMethods::kCharge, BillFor("orders", step.data().cents()),
                 OrdersMethods::kOnCharged);
    step.Become(kCharging);
  }

  static void BookEnd(Step& step, const std::string& account) {
    step.context().Send("Billing", BillingMethods::kBook, BillFor(account, step.data().cents()));
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const std::string name = argv[1];
  Billing billing;
  Orders orders;
  waybill::ServiceApplication application(name);
  if (name == "Orders") return application.Add(orders).Run(argc - 1, argv + 1);
  // Every release can handle the event, so only the subscription keeps it from those that would book it
  // wrong.
  application.OnEvent<shop::Paid>([](Context& context, const shop::Paid& paid) {
    return Enter(context, SHOP_RELEASE == 2 ? paid.cents() : 0);
  });
  if (SHOP_RELEASE == 2) application.Subscribe<shop::Paid>("paid.*");
  return application.Add(billing).Run(argc - 1, argv + 1);
}
