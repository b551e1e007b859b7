#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "broker/core/partitions/partition_context.h"
#include "broker/core/workflows/workflow_run.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

// Moves the staged runs and messages of complete transfers into the application, in the order of their keys,
// and then makes the partition active. Each item is erased in the commit that takes it.
class PartitionImporter {
 public:
  explicit PartitionImporter(PartitionContext& context) : context_(context) {}

  void Step(Wakeup& wakeup);

 private:
  using Item = records::StoreValue<storage::MovedItem>;

  struct Staged {
    Item item;
    // For a run: its record on this node, and the messages that it lists, by their old positions.
    std::optional<records::StoreValue<storage::WorkflowRun>> run{};
    std::map<uint64_t, Item> suspended{};
    // For a message that holds its key.
    std::optional<records::StoreValue<storage::BlockedKey>> blocked{};
    // For an idempotency key: this node's own record.
    std::optional<records::StoreValue<storage::Retained>> first_call{};
  };

  // Runs on the store's thread. Returns the bytes that it has read.
  static size_t ReadRelated(records::Reader& reader, const std::string& application, uint32_t number,
                            Staged& staged);
  void Read(uint32_t number);
  void Import(Staged& staged);
  void ImportRun(storage::MovedItem::Run& moved, Staged& staged);
  void Resuspend(SuspendedRef& reference, Staged& staged);
  records::QueuedMessage ToQueued(storage::StoredMessage& stored) const;
  void Activate(uint32_t number);

  PartitionContext& context_;
  // By partition.
  std::map<uint32_t, std::string> cursors_;
  std::set<uint32_t> reading_;
};

}  // namespace waybill::core
