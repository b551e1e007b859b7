// Asks stock_service how many of an item there are.
#include <iostream>
#include <string>

#include "waybill/client.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: stock_query ITEM\n";
    return 2;
  }
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Shop");
  // A request is direct: it fails at once if no instance of Stock is running.
  const absl::StatusOr<std::string> count =
      client.ok() ? client->Request("Stock", argv[1], {.timeout = absl::Seconds(10)}) : client.status();
  if (!count.ok()) {
    std::cerr << count.status().message() << '\n';
    return 1;
  }
  std::cout << *count << " in stock\n";
}
