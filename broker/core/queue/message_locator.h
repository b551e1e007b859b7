#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/keys.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Finds messages by their ids, in whichever queue they are, on disk or in memory.
class MessageLocator final : public Task {
 public:
  using Found = std::vector<records::FoundMessage>;

  MessageLocator(Scheduler& scheduler, Effects& effects, QueueRegistry& queues)
      : Task(scheduler), effects_(effects), queues_(queues) {}

  // Calls `then` with every copy of the messages, also those in the history. If one moves during the read, it
  // reads again, so all are current at the start of `then`.
  // Without their payloads, they can be reported and removed, but not moved.
  void Locate(const std::vector<wire::Id>& ids, std::function<void(Found&)> then, bool with_payloads = false);

  bool IsCurrent(records::FoundMessage& found) const;
  // DATA_LOSS if the message's queue does not exist. Not for the history.
  absl::StatusOr<Queue*> QueueOf(const records::FoundMessage& found) const;

 private:
  void AddTransients(const wire::Id& id, Found& found) const;

  Effects& effects_;
  QueueRegistry& queues_;
};

// For a transient message, so that it can be treated like a stored one.
records::FoundMessage FoundInMemory(const Queue& queue, const Entry& entry);

// Whether it is a call that has started or joined a workflow's run, and ends with that.
inline bool WaitsForRunEnd(const records::FoundMessage& found) {
  const Suspension why = found.message.state.suspension();
  return why == storage::StoredMessage::STARTED_RUN || why == storage::StoredMessage::JOINED_RUN;
}

// Whether the message has yet to start or to leave the node, as far as its record shows.
inline bool IsWaiting(const records::FoundMessage& found) {
  return found.place != records::Place::kShipment && records::HoldsWaitingMessages(found.kind());
}

}  // namespace waybill::core
