#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "broker/core/queue/transient_index.h"

namespace waybill::core {

class Queue;

// All queues of the node, by name. A queue adds and removes itself.
class QueueRegistry {
 public:
  using Queues = std::map<std::string_view, Queue*, std::less<>>;

  const Queues& all() const { return queues_; }
  Queue* Find(std::string_view name) const {
    const auto found = queues_.find(name);
    return found == queues_.end() ? nullptr : found->second;
  }
  TransientIndex& transients() { return transients_; }

 private:
  friend class Queue;

  Queues queues_;
  TransientIndex transients_;
};

}  // namespace waybill::core
