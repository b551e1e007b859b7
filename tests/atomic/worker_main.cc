// The programs that the crash tests kill: the order sample's applications with injected failures, and a
// router.
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/random/random.h"
#include "samples/orders/books.h"
#include "samples/orders/order_saga.h"
#include "waybill/transactional_router.h"

namespace {

using waybill::Context;

constexpr absl::Duration kPatience = absl::Seconds(5);

bool OneIn(int times) {
  thread_local absl::BitGen random;
  return absl::Bernoulli(random, 1.0 / times);
}

// Fails now and then, after the handler has changed its book.
template <typename Result>
Result Flaky(Result result) {
  if (OneIn(100)) throw std::runtime_error("injected");
  if (OneIn(100)) return absl::UnavailableError("injected");
  return result;
}

class FlakyWarehouse final : public sample::Warehouse {
  absl::StatusOr<sample::Reservation> Reserve(Context& context, const sample::Items& items) override {
    const auto reserved = Flaky(Warehouse::Reserve(context, items));
    return OneIn(50) ? absl::PermissionDeniedError("injected") : reserved;
  }
  absl::Status Release(Context& context, const sample::Items& items) override {
    return Flaky(Warehouse::Release(context, items));
  }
  absl::Status Ship(Context& context, const sample::Items& items) override {
    return Flaky(Warehouse::Ship(context, items));
  }
};

class FlakyBank final : public sample::Bank {
  absl::StatusOr<sample::Receipt> Charge(Context& context, const sample::Money& money) override {
    if (money.customer().starts_with("slow") && context.attempt() == 1) {
      return waybill::RetryAfter(absl::UnavailableError("injected"), kPatience + absl::Seconds(1));
    }
    return Flaky(Bank::Charge(context, money));
  }
  absl::Status Refund(Context& context, const sample::Money& money) override {
    return Flaky(Bank::Refund(context, money));
  }
  absl::Status Settle(Context& context, const sample::Money& money) override {
    return Flaky(Bank::Settle(context, money));
  }
};

// Every tenth number also goes to Tenth.
std::vector<waybill::Address> ByNumber(const waybill::RoutedMessage& message) {
  if (message.payload.ends_with('0')) return {"Out", "Tenth"};
  return {"Out"};
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  if (name == "In") return waybill::TransactionalRouter(name, ByNumber).Run(argc - 1, argv + 1);

  sample::OrderSaga saga(kPatience);
  FlakyWarehouse warehouse;
  FlakyBank bank;
  waybill::ServiceApplication application(name, {.retry = {.attempts = waybill::RetryPolicy::kUnlimited,
                                                           .first = absl::Milliseconds(5),
                                                           .max = absl::Milliseconds(100)}});
  if (name == "Orders") {
    application.Add(saga);
  } else if (name == "Stock") {
    application.Add(warehouse);
  } else if (name == "Payment") {
    application.Add(bank);
  } else {
    std::cerr << "usage: atomic_worker Orders|Stock|Payment|In\n";
    return 2;
  }
  return application.Run(argc - 1, argv + 1);
}
