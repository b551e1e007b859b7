// Hosts one of the sample's applications until SIGTERM or SIGINT.
#include <iostream>
#include <string>

#include "samples/orders/books.h"
#include "samples/orders/order_saga.h"

namespace {

absl::Status Print(waybill::Context& context, const sample::OrderEnded& ended) {
  std::cout << ended.id() << ": " << context.topic();
  if (!ended.failure().empty()) std::cout << " (" << ended.failure() << ')';
  std::cout << '\n' << std::flush;
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  sample::OrderSaga saga(absl::Seconds(5));
  sample::Warehouse warehouse;
  sample::Bank bank;

  const std::string name = argc > 1 ? argv[1] : "";
  waybill::ServiceApplication application(name);
  if (name == "Orders") {
    application.Add(saga);
  } else if (name == "Stock") {
    application.Add(warehouse);
  } else if (name == "Payment") {
    application.Add(bank);
  } else if (name == "Shop") {
    application.OnEvent<sample::OrderEnded>(Print);
  } else {
    std::cerr << "usage: order_service Orders|Stock|Payment|Shop [--broker ADDR]\n";
    return 2;
  }
  return application.Run(argc - 1, argv + 1);
}
