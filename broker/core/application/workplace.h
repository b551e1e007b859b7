#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "broker/core/application/instances.h"
#include "broker/core/application/state_book.h"
#include "broker/core/calls/mailbag.h"
#include "broker/core/commons.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// What an application's two desks, the queued and the direct one, share.
struct Workplace {
  // Starts a delivery to which the caller adds the messages. It carries the state of `key`, if any.
  wire::Delivery& Deliver(const Instance& instance, uint64_t token, const std::string& method,
                          const std::string& key, size_t bytes, bool held);

  // Whether the reserves have room for what an outcome adds, on disk and in memory.
  bool HasRoomFor(const wire::Outcome& outcome) const;
  bool HasRoom(bool for_transients) const;
  // Commits a successful outcome's state and sends, for a message with this key.
  void CommitDeeds(wire::Outcome& outcome, const std::string& key);

  Commons& commons;
  Queue& queue;
  Mailbag& mailbag;
  StateBook states;
  admin::ApplicationSettings settings{};
  Instances instances{};
  uint64_t last_token = 0;
  // Failed attempts that were not a message's last.
  uint64_t retried = 0;
};

}  // namespace waybill::core
