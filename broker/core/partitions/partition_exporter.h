#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "broker/core/partitions/part_writer.h"
#include "broker/core/partitions/partition_context.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/journal.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

// Takes the runs and the messages of a partition that no longer runs here out of the store, and sends them.
// Each leaves in the commit that sends it, so after a crash a new exporter simply starts again.
//
// It finds messages in any order, and the receiver sorts them. They can still move while it looks, for
// instance by falling due, so it repeats its pass until none has.
class PartitionExporter {
 public:
  explicit PartitionExporter(PartitionContext& context) : context_(context) {}

  // Reads on, unless a read is under way. Returns true once nothing is left.
  bool Step();
  // As PartitionGate::OnPlaced().
  void OnPlaced(const wire::Message& envelope);

 private:
  struct FoundRun {
    records::StoreValue<storage::WorkflowRun> record;
    records::JournalRange range{};
    records::JournalPage journal{};
  };

  uint32_t number() const { return context_.record.outgoing().partition(); }
  records::Range NextRange() const;
  void Pass(const std::optional<std::string>& next);

  void ReadRuns();
  // False if the run has changed since the read.
  bool Export(FoundRun& found, PartWriter& writer);
  void ReadMessages();
  void Export(records::FoundMessage& found, PartWriter& writer);
  void ExportTransients();
  storage::MovedItem::Stage StageOf(const records::QueuedMessage& message, bool is_dead,
                                    bool is_delayed) const;

  PartitionContext& context_;
  const std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
  // An index into the kinds of records that it goes through, and the next key of that kind.
  size_t stage_ = 0;
  std::string cursor_;
  bool reading_ = false;
  bool has_moved_ = false;
};

}  // namespace waybill::core
