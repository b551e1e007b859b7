#pragma once

#include "waybill/wire.pb.h"

namespace waybill::test_support {

// The same frame with a whole delivery for each of the `next_payloads`.
inline wire::Frame WithoutRuns(const wire::Frame& frame) {
  wire::Frame plain = frame;
  plain.clear_deliveries();
  for (const wire::Delivery& run : frame.deliveries()) {
    wire::Delivery delivery = run;
    delivery.clear_next_payloads();
    *plain.add_deliveries() = delivery;
    for (const std::string& payload : run.next_payloads()) {
      wire::Message& message = *delivery.mutable_messages(0);
      delivery.set_token(delivery.token() + 1);
      message.mutable_id()->set_number(message.id().number() + 1);
      message.set_payload(payload);
      *plain.add_deliveries() = delivery;
    }
  }
  return plain;
}

}  // namespace waybill::test_support
