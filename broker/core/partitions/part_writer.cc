#include "broker/core/partitions/part_writer.h"

#include <utility>

namespace waybill::core {

void PartWriter::Add(storage::MovedItem&& item) {
  constexpr size_t kPartBytes = size_t{256} << 10;
  const size_t bytes = item.ByteSizeLong();
  if (bytes_ + bytes > kPartBytes) Flush();
  *part_.add_items() = std::move(item);
  bytes_ += bytes;
  total_bytes_ += bytes;
  context_.owner.SchedulePrepareCommit();
}

void PartWriter::Flush() {
  // A node that was restored from a backup has just learnt that the move is long over.
  if (!context_.record.has_outgoing()) part_.Clear();
  if (!part_.items().empty()) Send(/*is_last=*/false);
}

void PartWriter::Send(bool is_last) {
  storage::OutgoingTransfer& transfer = *context_.record.mutable_outgoing();
  transfer.set_parts(transfer.parts() + 1);
  part_.set_number(transfer.parts());
  if (is_last) part_.set_total(transfer.parts());
  Control control = context_.NewControl(transfer.partition(), transfer.id());
  control.mutable_part()->Swap(&part_);
  bytes_ = 0;
  context_.Send(transfer.to(), control);
  context_.MarkUnsaved();
}

}  // namespace waybill::core
