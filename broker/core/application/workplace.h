#pragma once

#include <cstdint>
#include <string>

#include "broker/core/application/instances.h"
#include "broker/core/commons.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// What an application's two desks, the queued and the direct one, share.
struct Workplace {
  // Starts a delivery to which the caller adds the messages.
  wire::Delivery& Deliver(const Instance& instance, uint64_t token, const std::string& method, size_t bytes,
                          bool held);

  Commons& commons;
  Queue& queue;
  admin::ApplicationSettings settings{};
  Instances instances{};
  uint64_t last_token = 0;
};

}  // namespace waybill::core
