#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/core/queue/queue_id.h"

namespace waybill::core {

// The queues that a name in an admin request stands for, whether or not they exist, in the order of their
// names. "events/NODE" includes the queue of transient events.
inline std::vector<std::string> QueuesNamed(std::string_view name) {
  constexpr std::string_view kEvents = "events/";
  std::vector<std::string> queues{std::string(name)};
  if (name.starts_with(kEvents) && name.find('/', kEvents.size()) == std::string_view::npos)
    queues.push_back(QueueId::ForEvents(std::string(name.substr(kEvents.size())), wire::TRANSIENT).name);
  return queues;
}

}  // namespace waybill::core
