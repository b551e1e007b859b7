// Answers raw requests, which need no .proto file: an item's name in, its count out.
#include <unistd.h>

#include <iostream>
#include <map>
#include <string>

#include "waybill/client.h"

namespace {

// An OK result is the reply, and an error goes to the caller as it is.
absl::StatusOr<std::string> CountInStock(waybill::Context& /*context*/, const std::string& item) {
  static const std::map<std::string, int> kStock{{"bolts", 1200}, {"nuts", 950}, {"washers", 0}};
  const auto found = kStock.find(item);
  if (found == kStock.end()) return absl::NotFoundError("we do not sell that");
  return std::to_string(found->second);
}

}  // namespace

int main() {
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Stock");
  const absl::Status serving = client.ok() ? client->OnMessage(CountInStock) : client.status();
  if (!serving.ok()) {
    std::cerr << serving.message() << '\n';
    return 1;
  }
  std::cerr << "Answering stock queries.\n";
  // The client's own threads do the work, until a signal ends the process.
  pause();
}
