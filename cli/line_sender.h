#pragma once

#include "absl/status/status.h"
#include "view/json.h"
#include "waybill/client.h"

namespace waybill::cli {

// What `send` or `publish` does with each payload.
struct SendPlan {
  Address to{};
  // Makes it an event, which needs no address.
  std::string topic{};
  CallOptions options{};
  // Waits for the receiver's reply, and prints that in place of the id.
  bool request = false;
  bool json = false;

  // A request is direct by default, and anything else persistent.
  RawCall CallWith(std::string payload) const {
    return {.payload = std::move(payload),
            .wants_result = request,
            .delivery = request ? Delivery::kDirect : Delivery::kPersistent,
            .topic = topic};
  }
};

// Prints a line for each message that succeeded: its id, its reply, or an event's id and subscribers.
class OutcomePrinter {
 public:
  explicit OutcomePrinter(const SendPlan& plan) : plan_(plan) {}

  // `json` holds any fields that are to come first.
  void Print(const Call<std::string>& call, const std::string& reply, view::JsonObject json = {});

 private:
  const SendPlan& plan_;
  bool noted_no_subscriber_ = false;
};

// Sends each line of standard input as a message, many at a time, and prints the outcomes in input order.
// After a failure it takes no further line, and still reports on each that was in flight.
absl::Status SendLines(const Client& client, const SendPlan& plan);

}  // namespace waybill::cli
