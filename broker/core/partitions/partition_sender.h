#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/partitions/partition_context.h"
#include "broker/core/partitions/partition_exporter.h"
#include "broker/core/partitions/partition_router.h"

namespace waybill::core {

// Gives partitions away, one at a time: it offers one, copies its state while it goes on running, stops it,
// and sends the rest. Each step commits with what it sends, so a restart goes on where it was.
class PartitionSender {
 public:
  PartitionSender(PartitionContext& context, const PartitionRouter& router)
      : context_(context), router_(router) {}

  void OnMove(const Control& control);
  void OnReady(const Control& control, const std::string& from);
  void OnPlaced(const wire::Message& envelope) {
    if (exporter_) exporter_->OnPlaced(envelope);
  }

  // Sends the changes of the moving partition's state that are about to commit. Returns whether there are
  // any.
  bool SendChangedState();

  void Step(Wakeup& wakeup);

 private:
  storage::OutgoingTransfer& transfer() { return *context_.record.mutable_outgoing(); }
  Control NewControl() { return context_.NewControl(transfer().partition(), transfer().id()); }

  // False if there is nothing to give away.
  bool Begin();
  void Offer(Wakeup& wakeup);
  void Copy();
  void Sync();
  void StopPartition();
  void Drain(Wakeup& wakeup);
  void Finish();
  void Abort();

  PartitionContext& context_;
  const PartitionRouter& router_;
  Millis next_offer_ = 0;
  bool copying_ = false;
  size_t bytes_since_sync_ = 0;
  // Set once the partition's last handler has ended.
  std::optional<PartitionExporter> exporter_;
};

}  // namespace waybill::core
