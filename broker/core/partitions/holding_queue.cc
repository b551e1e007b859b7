#include "broker/core/partitions/holding_queue.h"

#include <utility>

#include "broker/core/queue/queue_id.h"
#include "broker/core/queue/queue_loader.h"

namespace waybill::core {

HoldingQueue::HoldingQueue(const PartitionDeps& deps, std::string name, Exit exit,
                           const records::SavedQueue& saved)
    : QueueOwner(deps.scheduler),
      deps_(deps),
      exit_(std::move(exit)),
      queue_(deps.queues, *this, {storage::Queue::PARTITION, std::move(name)}, saved) {
  queue_.SetOnePerKey(false);
}

void HoldingQueue::Push(wire::Message&& envelope, Payload& payload) {
  was_used_ = true;
  queue_.Push(deps_.queues.payloads.Attach(std::move(envelope), payload));
}

bool HoldingQueue::EraseIfIdle() {
  const bool is_in_use = !queue_.empty() || queue_.is_paused();
  if (std::exchange(was_used_, is_in_use) || is_in_use) return false;
  queue_.EraseRecords();
  return true;
}

void HoldingQueue::DescribeWait(const Queue& /*queue*/, admin::MessageReport& report) const {
  report.set_state(admin::MessageReport::QUEUED);
  report.set_waiting_for(exit_.waiting_for);
}

void HoldingQueue::Step(Wakeup& wakeup) {
  const bool is_open = exit_.is_open();
  while (Entry* entry = is_open ? queue_.Front() : nullptr) {
    if (!deps_.disk.AllowsRewrite(entry->weight)) {
      wakeup.AtSteady(deps_.now.steady + DiskBudget::kRetryInterval);
      break;
    }
    records::QueuedMessage message = queue_.Withdraw(*entry);
    deps_.queues.payloads.Release(message);
    Payload payload(message.content.payload());
    exit_.take(wire::Message(message.envelope()), payload);
    exit_.watcher.Schedule();
  }
  queue_.Step(is_open ? QueueLoader::Demand::kStarving : QueueLoader::Demand::kNone, wakeup);
}

}  // namespace waybill::core
