// What a move copies while the partition still runs: its keys' state, and what is kept for later calls.
// That is each run's result by idempotency key; the time of its end, by which a signal is late; the requests
// that have been undone; and the idempotency keys that the application has used, since a handler may repeat
// its call on the next owner.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "broker/core/partitions/part_writer.h"
#include "broker/core/partitions/partition_context.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

// Keys of the store, with their values.
using CopiedPage = records::Page<std::pair<std::string, std::string>>;

// Names the partition of the outgoing transfer. It holds no reference, so it can go to the store's thread.
class CopiedRecords {
 public:
  explicit CopiedRecords(const PartitionContext& context)
      : application_(context.name),
        partitions_(context.count()),
        number_(context.record.outgoing().partition()),
        to_(context.record.outgoing().to()) {}

  // `cursor` is empty, or the `next` of the page before.
  CopiedPage Read(records::Reader& reader, const std::string& cursor) const;
  // For a page that has just been read.
  void Add(const CopiedPage& page, const PartitionDeps& deps, PartWriter& writer) const;
  // The same for the writes that are about to commit.
  void AddChanges(const PartitionDeps& deps, PartWriter& writer) const;

 private:
  std::string PrefixOf(records::Kind kind) const;
  bool Includes(std::string_view key, std::string_view value) const;
  void AddRecord(std::string_view key, std::string_view value, const PartitionDeps& deps,
                 PartWriter& writer) const;

  std::string application_;
  int partitions_;
  uint32_t number_;
  std::string to_;
};

// Where the record of an idempotency key waits on the next owner, until that has read its own.
std::string StagedFirstCallKey(std::string_view application, uint32_t partition, std::string_view store_key);
// `own` is what this node has under the same key.
void AdoptFirstCall(const PartitionDeps& deps, storage::MovedItem::Kept& kept,
                    records::StoreValue<storage::Retained>& own);

}  // namespace waybill::core
