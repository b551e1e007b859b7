#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/partitions/part_writer.h"
#include "broker/core/partitions/partition_context.h"
#include "broker/core/partitions/partition_exporter.h"
#include "broker/core/partitions/partition_router.h"
#include "broker/core/partitions/slow_handlers.h"

namespace waybill::core {

// Gives partitions away, one at a time: it offers one, copies its state while it goes on running, stops it,
// and sends the rest. Each step commits with what it sends, so a restart goes on where it was.
class PartitionSender {
 public:
  PartitionSender(PartitionContext& context, const PartitionRouter& router)
      : context_(context), router_(router) {}

  void OnMove(const Control& control);
  // The store is from a backup or a repair, so the next owner may have other parts than it believes.
  void OnRestored();
  void OnReady(const Control& control, const std::string& from);
  void OnPlaced(const wire::Message& envelope) {
    if (exporter_) exporter_->OnPlaced(envelope);
  }

  // Sends a ready message of the partition that is draining. False if it has to wait.
  bool ExportReady(Entry& entry) { return exporter_ && exporter_->ExportReady(entry); }
  void PrepareCommit() { writer_.Flush(); }
  // Must see each commit, once it is complete.
  void NoteWrites() {
    if (exporter_) exporter_->finder().NoteWrites();
  }

  // Sends the changes of the moving partition's state that are about to commit. Returns whether there are
  // any.
  bool SendChangedState();

  std::string WaitingFor() const { return slow_handlers_ ? slow_handlers_->WaitingFor() : ""; }
  void Step(Wakeup& wakeup);

 private:
  storage::OutgoingTransfer& transfer() { return *context_.record.mutable_outgoing(); }
  Control NewControl() { return context_.NewControl(transfer().partition(), transfer().id()); }

  // False if there is nothing to give away.
  bool Begin();
  void Offer(Wakeup& wakeup);
  void Copy();
  void Sync();
  void StopPartition(Wakeup& wakeup);
  void Drain(Wakeup& wakeup);
  void Finish();
  void AnnounceLastPart(uint32_t number);
  void Abort();
  bool HasRoomOnDisk(Wakeup& wakeup);
  void RemindNextOwners(Wakeup& wakeup);

  PartitionContext& context_;
  const PartitionRouter& router_;
  Millis next_offer_ = 0;
  // Unknown after a restart.
  std::optional<bool> offered_while_paused_;
  bool copying_ = false;
  PartWriter writer_{context_};
  // The writer's total at the last Sync.
  size_t synced_bytes_ = 0;
  Millis next_reminder_ = 0;
  bool handlers_ended_ = false;
  // These are set once the state is copied.
  std::optional<SlowHandlers> slow_handlers_;
  std::optional<PartitionExporter> exporter_;
};

}  // namespace waybill::core
