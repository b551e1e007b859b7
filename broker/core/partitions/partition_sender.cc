#include "broker/core/partitions/partition_sender.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/copied_records.h"
#include "broker/core/partitions/resend_timer.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {
namespace {

using Transfer = storage::OutgoingTransfer;

constexpr Millis kOfferPause = 100;
constexpr Millis kHandlerCheckInterval = 5;
// The copy shares its queue with the application's calls, which wait behind at most this much of it.
constexpr size_t kBytesBetweenSyncs = kMiB;

}  // namespace

void PartitionSender::OnMove(const Control& control) {
  storage::Partition& partition = context_.partition(control.partition());
  const std::string to = control.move().to() == context_.self() ? "" : control.move().to();
  if (partition.role() == storage::Partition::NONE || partition.role() == storage::Partition::DRAINING ||
      partition.role() == storage::Partition::LOST || partition.held_epoch() != control.move().epoch() ||
      partition.wanted_by() == to)
    return;
  if (context_.record.has_outgoing() && transfer().partition() == control.partition()) Abort();
  partition.set_wanted_by(to);
  context_.OnChanged();
}

void PartitionSender::OnRestored() {
  if (context_.record.has_outgoing() && transfer().id() != 0 && transfer().phase() != Transfer::DRAIN)
    Abort();
}

void PartitionSender::Abort() {
  writer_.Flush();
  Control control = NewControl();
  control.mutable_abort();
  context_.Send(transfer().to(), control);
  context_.record.clear_outgoing();
  context_.OnChanged();
}

void PartitionSender::OnReady(const Control& control, const std::string& from) {
  if (!context_.record.has_outgoing() || transfer().id() != control.transfer() ||
      transfer().partition() != control.partition() || transfer().to() != from)
    return;
  transfer().set_awaits_ready(false);
  context_.OnChanged();
  if (transfer().phase() != Transfer::OFFER) return;
  const Control::Ready& ready = control.ready();
  if (ready.refusal().empty()) return transfer().set_phase(Transfer::COPY);
  next_offer_ = context_.deps.now.steady + kOfferPause;
  // An offer can wait behind calls for long, and a refusal may be for a pause that has ended since.
  if (ready.is_brief() || offered_while_paused_ != context_.application().queue().is_paused()) return;
  context_.deps.effects.Log(Severity::kWarning,
                            absl::StrCat(context_.Describe(control.partition()), " stays here: node \"", from,
                                         "\" ", ready.refusal()));
  context_.partition(control.partition()).clear_wanted_by();
  context_.record.clear_outgoing();
}

bool PartitionSender::Begin() {
  for (uint32_t number = 0; std::cmp_less(number, context_.count()); ++number) {
    const storage::Partition& partition = context_.partition(number);
    if (partition.owed()) {
      transfer().set_to(partition.owner());
      transfer().set_phase(Transfer::COPY);
    } else if (partition.role() == storage::Partition::ACTIVE && !partition.wanted_by().empty()) {
      transfer().set_id(context_.deps.random() | 1);
      transfer().set_to(partition.wanted_by());
    } else {
      continue;
    }
    transfer().set_partition(number);
    context_.MarkUnsaved();
    return true;
  }
  return false;
}

void PartitionSender::Offer(Wakeup& wakeup) {
  if (context_.deps.now.steady < next_offer_) return wakeup.AtSteady(next_offer_);
  Control control = NewControl();
  control.mutable_offer()->set_map_id(context_.record.map_id());
  control.mutable_offer()->set_epoch(context_.partition(transfer().partition()).held_epoch() + 1);
  control.mutable_offer()->set_max_message_bytes(context_.deps.settings.max_message_bytes);
  control.mutable_offer()->set_paused(context_.application().queue().is_paused());
  offered_while_paused_ = control.offer().paused();
  context_.Send(transfer().to(), control);
  transfer().set_awaits_ready(true);
  context_.MarkUnsaved();
}

void PartitionSender::Sync() {
  writer_.Flush();
  Control control = NewControl();
  control.mutable_sync();
  context_.Send(transfer().to(), control);
  transfer().set_awaits_ready(true);
  synced_bytes_ = writer_.total_bytes();
}

void PartitionSender::Copy() {
  const CopiedRecords copied(context_);
  copying_ = true;
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [copied, cursor = transfer().cursor()](records::Reader& reader) { return copied.Read(reader, cursor); },
      [this, copied, id = transfer().id()](const CopiedPage& page) {
        copying_ = false;
        context_.OnChanged();
        if (!context_.record.has_outgoing() || transfer().id() != id) return;
        copied.Add(page, context_.deps, writer_);
        page.next ? transfer().set_cursor(*page.next) : transfer().set_phase(Transfer::COPIED);
        if (!page.next || writer_.total_bytes() - synced_bytes_ >= kBytesBetweenSyncs) Sync();
      });
}

bool PartitionSender::SendChangedState() {
  if (!context_.record.has_outgoing() || transfer().phase() == Transfer::OFFER) return false;
  const size_t before = writer_.total_bytes();
  CopiedRecords(context_).AddChanges(context_.deps, writer_);
  return writer_.total_bytes() != before;
}

// From this commit on the move cannot be called off, since new messages go to the next owner.
void PartitionSender::StopPartition(Wakeup& wakeup) {
  if (!exporter_->finder().Step() || !slow_handlers_->Step(wakeup)) return;
  storage::Partition& partition = context_.partition(transfer().partition());
  if (!partition.owed()) {
    if (router_.HasArrivals(transfer().partition())) return;
    storage::Partition::Handover& handover = *partition.add_handovers();
    handover.set_epoch(partition.held_epoch());
    handover.set_node(transfer().to());
    handover.set_next_epoch(partition.held_epoch() + 1);
    partition.set_role(storage::Partition::DRAINING);
  }
  transfer().set_phase(Transfer::DRAIN);
  transfer().set_drained_at_ms(context_.deps.now.wall);
  context_.OnChanged();
}

void PartitionSender::Drain(Wakeup& wakeup) {
  handlers_ended_ = handlers_ended_ || context_.DrainHandlers(transfer().partition());
  if (!handlers_ended_) return wakeup.AtSteady(context_.deps.now.steady + kHandlerCheckInterval);
  if (exporter_->Step()) Finish();
}

void PartitionSender::Finish() {
  SendChangedState();
  writer_.Finish();
  storage::Partition& partition = context_.partition(transfer().partition());
  if (!partition.owed()) {
    AnnounceLastPart(transfer().partition());
    context_.deps.effects.Log(Severity::kInfo,
                              absl::StrCat("handed ", context_.Describe(transfer().partition()),
                                           " over to node \"", transfer().to(), "\""));
  }
  partition.set_role(storage::Partition::NONE);
  partition.clear_wanted_by();
  partition.clear_owed();
  partition.set_has_leftovers(true);
  context_.record.clear_outgoing();
  next_reminder_ = context_.deps.now.steady + ResendTimer::kFirstPause;
  context_.OnChanged();
}

// The next owner then takes the calls that are ahead of that part, even if its queues are full.
void PartitionSender::AnnounceLastPart(uint32_t number) {
  const storage::Partition::Handover& last = *context_.partition(number).handovers().rbegin();
  Control control = context_.NewControl(number, /*transfer=*/last.next_epoch());
  control.set_handed_over(last.next_epoch());
  context_.Send(last.node(), control);
}

// A drain erases as much as it sends, and its messages cannot leave the disk in any other way.
bool PartitionSender::HasRoomOnDisk(Wakeup& wakeup) {
  DiskBudget& disk = context_.deps.disk;
  if (transfer().phase() == Transfer::DRAIN ? disk.AllowsRewrite(0) : disk.AllowsGrowth(0)) return true;
  disk.ReportWaiting();
  wakeup.AtSteady(context_.deps.now.steady + DiskBudget::kRetryInterval);
  return false;
}

// Otherwise a next owner that has lost the transfer with its store would never know.
void PartitionSender::RemindNextOwners(Wakeup& wakeup) {
  const Millis now = context_.deps.now.steady;
  const bool is_time = now >= next_reminder_;
  if (is_time) next_reminder_ = now + ResendTimer::kFirstPause;
  for (uint32_t number = 0; std::cmp_less(number, context_.count()); ++number) {
    const storage::Partition& partition = context_.partition(number);
    if (partition.role() != storage::Partition::NONE || partition.handovers().empty()) continue;
    const storage::Partition::Handover& last = *partition.handovers().rbegin();
    if (last.next_epoch() <= partition.epoch()) continue;
    wakeup.AtSteady(next_reminder_);
    if (!is_time || !context_.deps.network.routing_table().IsReachable(last.node())) continue;
    // A restart makes it forget the announcement.
    AnnounceLastPart(number);
    Control control = context_.NewControl(number);
    control.set_handed_over(last.next_epoch());
    context_.Send(last.node(), control);
  }
}

void PartitionSender::Step(Wakeup& wakeup) {
  RemindNextOwners(wakeup);
  if (!context_.record.has_outgoing()) {
    writer_.Flush();
    exporter_.reset();
    slow_handlers_.reset();
    handlers_ended_ = false;
  }
  if (copying_ || (!context_.record.has_outgoing() && !Begin())) return;
  if (transfer().awaits_ready() || !HasRoomOnDisk(wakeup)) return;
  if (transfer().phase() >= Transfer::COPIED && !exporter_) {
    exporter_.emplace(context_, writer_);
    slow_handlers_.emplace(context_);
  }
  switch (transfer().phase()) {
    case Transfer::OFFER:
      return Offer(wakeup);
    case Transfer::COPY:
      return Copy();
    case Transfer::COPIED:
      return StopPartition(wakeup);
    default:
      return Drain(wakeup);
  }
}

}  // namespace waybill::core
