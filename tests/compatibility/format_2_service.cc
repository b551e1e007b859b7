// Hosts an application of the stores of format 2, until SIGTERM.
//
//   format_2_service Bakery|Cases|Mill|Parts STAMP
#include <string>

#include "tests/compatibility/release_0_2_services.h"
#include "waybill/service_application.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string name = argv[1];
  mill::Bakery bakery(argv[2]);
  mill::Cases cases;
  mill::Mill grinder;
  waybill::ServiceApplication application(name);
  if (name == "Bakery") {
    application.Add(bakery);
  } else if (name == "Cases") {
    application.Add(cases);
  } else {
    application.Add(grinder);
  }
  return application.Run(1, argv);
}
