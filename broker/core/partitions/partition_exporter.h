#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/partitions/part_writer.h"
#include "broker/core/partitions/partition_context.h"
#include "broker/core/partitions/record_finder.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/journal.h"
#include "broker/storage/records/message_reader.h"

namespace waybill::core {

// Takes the runs and the messages of a partition that no longer runs here out of the store, and sends them.
// Each leaves in the commit that sends it, so after a crash a new exporter simply starts again.
//
// It finds messages in any order, and the receiver sorts them. They can still move meanwhile, for instance by
// falling due, and the RecordFinder then lists them again.
class PartitionExporter {
 public:
  PartitionExporter(PartitionContext& context, PartWriter& writer) : context_(context), writer_(writer) {}

  RecordFinder& finder() { return finder_; }
  // Reads on, unless a read is under way. Returns true once nothing is left.
  bool Step();
  // For a message that has its key's turn. False if it has to wait for Step().
  bool ExportReady(Entry& entry);
  // As PartitionGate::OnPlaced().
  void OnPlaced(const wire::Message& envelope);

 private:
  struct FoundRun {
    records::StoreValue<storage::WorkflowRun> record;
    records::JournalRange range{};
    records::JournalPage journal{};
  };
  struct FoundCall {
    records::FoundMessage found;
    // For a call with `stores_replies`.
    std::optional<ReplyStore::Whole> replies{};
  };
  struct Found {
    std::vector<FoundRun> runs;
    std::vector<FoundCall> calls;
    // Records that must be read again.
    std::vector<std::string> unread;
    size_t bytes = 0;
  };

  uint32_t number() const { return context_.record.outgoing().partition(); }
  void Read();
  // These two run on the store's thread.
  static void ReadRun(records::Reader& reader, const std::string& key, Found& all);
  static void ReadCalls(records::MessageReader& reader, const std::string& location, uint32_t number,
                        int partitions, Found& all);

  // False if the run has changed since the read.
  bool Export(FoundRun& found);
  void Export(FoundCall& call);
  void ExportReplies(const wire::Message& call, ReplyStore::Whole& replies);
  void ExportTransients();
  // `item` has its stage, unless the message itself shows that.
  void Send(const records::QueuedMessage& message, storage::MovedItem item);

  PartitionContext& context_;
  PartWriter& writer_;
  RecordFinder finder_{context_};
  const std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
  bool reading_ = false;
  // A message may be on its way to a record that the finder has not yet seen.
  bool has_moved_ = true;
};

}  // namespace waybill::core
