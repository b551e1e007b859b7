#pragma once

#include "absl/status/status.h"
#include "waybill/client.h"

namespace waybill::cli {

// What `waybill send` does with each payload.
struct Sending {
  Address to;
  CallOptions options;
  // Waits for the receiver's reply, and prints that in place of the id.
  bool request = false;
  bool json = false;

  // A request is direct by default, and anything else persistent.
  RawCall CallWith(std::string payload) const {
    return {.payload = std::move(payload),
            .wants_result = request,
            .delivery = request ? Delivery::kDirect : Delivery::kPersistent};
  }
};

// Sends each line of standard input as a message, many at a time, and prints the outcomes in input order.
// After a failure it takes no further line, and still reports on each that was under way.
absl::Status SendLines(const Client& client, const Sending& sending);

}  // namespace waybill::cli
