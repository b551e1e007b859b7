#pragma once

#include <cstdint>
#include <string>

#include "broker/core/queue/entry.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

class Queue;

// Is told what becomes of queued messages. It must not call back into a queue.
class QueueObserver {
 public:
  virtual ~QueueObserver() = default;
  // `entry` has its final state, and is destroyed next. `reply` is a handler's.
  virtual void OnEnded(const Queue& queue, Entry& entry, std::string reply) = 0;
  virtual void OnDeadLetter(const Queue& queue, const Entry& letter) = 0;
  virtual void OnRedriven(const Entry& letter) = 0;
};

// For the queue of a partitioned application: says which of its messages may run on this node.
class PartitionGate {
 public:
  virtual ~PartitionGate() = default;

  virtual bool MayRun(const wire::Message& envelope) const = 0;
  // Takes a ready message that may not, and has it wait or sends it on.
  virtual void Divert(Entry& entry) = 0;
  // The message has joined the queue, or has moved to another record. It must not call back into the queue.
  virtual void OnPlaced(const wire::Message& envelope) = 0;
};

// Takes the messages of a queue: an application, or the sender to another node.
class QueueOwner : public Task {
 public:
  using Task::Task;
  // Says in `report` why a message that is ready has not started.
  virtual void DescribeWait(const Queue& queue, admin::MessageReport& report) const = 0;
  // The same for a message in a shipment.
  virtual void DescribeShipment(admin::MessageReport& /*report*/) const {}
  // These are for a message that could not be removed. The first tells the handler that runs it, if one does.
  virtual void InterruptHandler(uint64_t /*position*/) {}
  // Ends a call with `stores_replies` as cancelled, and tells its handler. False if no instance holds it.
  virtual bool CancelStream(uint64_t /*position*/) { return false; }
  // Cancels the workflow's run that the call has started or is starting. False if it is no such call.
  virtual bool CancelRunOf(const records::FoundMessage& /*call*/, const std::string& /*reason*/) {
    return false;
  }
};

}  // namespace waybill::core
