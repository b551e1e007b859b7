#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "broker/core/partitions/partition_deps.h"
#include "broker/core/queue/payload_store.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::core {

// Keeps messages in order until their way is open, and delayed ones until they are due.
class HoldingQueue final : public QueueOwner {
 public:
  struct Exit {
    // For `trace`.
    std::string waiting_for;
    std::function<bool()> is_open;
    std::function<void(wire::Message&&, Payload&)> take;
    // Is scheduled when messages have left.
    Task& watcher;
  };

  HoldingQueue(const PartitionDeps& deps, std::string name, Exit exit, const records::SavedQueue& saved);

  const Queue& queue() const { return queue_; }
  // Whether a message that went past this queue would overtake another.
  bool has_due() const { return queue_.has_due(); }
  void Push(wire::Message&& envelope, Payload& payload);
  // Erases its records and returns true, if it has been empty since the last call.
  bool EraseIfIdle();

  void DescribeWait(const Queue& queue, admin::MessageReport& report) const override;

 private:
  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override { queue_.PrepareCommit(); }

  const PartitionDeps& deps_;
  const Exit exit_;
  Queue queue_;
  bool was_used_ = true;
};

}  // namespace waybill::core
