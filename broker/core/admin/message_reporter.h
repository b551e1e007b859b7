#pragma once

#include <string>

#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Reports a message's state, and why it waits.
class MessageReporter {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    const Effects& effects;
    const QueueRegistry& queues;
  };

  explicit MessageReporter(const Deps& deps) : deps_(deps) {}

  admin::MessageReport Report(records::FoundMessage& found, bool with_payload) const;

 private:
  // The position of the message that has the turn of this one's key, or zero.
  uint64_t HolderOfKey(const Queue& queue, records::FoundMessage& found) const;
  bool IsBehindKey(const Queue& queue, records::FoundMessage& found) const;
  void DescribeInMemory(const Queue& queue, const Entry& entry, admin::MessageReport& report) const;
  void DescribeOnDisk(const Queue& queue, records::FoundMessage& found, admin::MessageReport& report) const;
  void DescribeRetry(const Queue& queue, Millis steady, admin::MessageReport& report) const;

  const Deps deps_;
};

// The queue in which a message of the history was.
inline const std::string& QueueOfEnded(const records::QueuedMessage& message) {
  return message.state.queue().empty() ? message.envelope().destination() : message.state.queue();
}

}  // namespace waybill::core
