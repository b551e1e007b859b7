// Hosts one of the sample's applications until SIGTERM or SIGINT. Shipping writes payments to ./payments.
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>

#include "samples/shipping/depot.h"
#include "samples/shipping/shipping.h"

namespace {

std::optional<shipping::Release> ReleaseFromEnvironment() {
  const char* given = std::getenv("RELEASE");
  const std::string name = given == nullptr ? "1" : given;
  if (name == "1") return shipping::Release::kFirst;
  if (name == "2") return shipping::Release::kSecond;
  if (name == "careless") return shipping::Release::kCareless;
  return std::nullopt;
}

int PrintUsage() {
  std::cerr << "usage: [RELEASE=1|2|careless] shipping_service Shipping|Stock|Carrier [--broker ADDR]\n";
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<shipping::Release> release = ReleaseFromEnvironment();
  if (argc < 2 || !release) return PrintUsage();
  shipping::ShippingWorkflow workflow(shipping::CardProvider("payments"), *release);
  shipping::Warehouse warehouse;
  shipping::ParcelCarrier carrier;

  const std::string name = argv[1];
  waybill::ServiceApplication application(name);
  if (name == "Shipping") {
    application.Add(workflow);
  } else if (name == "Stock") {
    application.Add(warehouse);
  } else if (name == "Carrier") {
    application.Add(carrier);
  } else {
    return PrintUsage();
  }
  return application.Run(argc - 1, argv + 1);
}
