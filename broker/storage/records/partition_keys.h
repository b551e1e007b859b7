// The keys of what is staged while a partition moves to this node.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/storage/records/found_message.h"
#include "broker/storage/records/keys.h"
#include "waybill/partition.pb.h"

namespace waybill::records {

inline std::string StagedPrefix(std::string_view application, uint32_t partition) {
  return Key(Kind::kStaged).Name(application).Number(partition);
}

// `position` is the message's in the queue of the node `from`.
inline std::string StagedMessageKey(std::string_view application, uint32_t partition,
                                    storage::MovedItem::Stage stage, int64_t due, std::string_view from,
                                    uint64_t position) {
  return Key(Kind::kStaged)
      .Name(application)
      .Number(partition)
      .Number(stage)
      .Number(due)
      .Name(from)
      .Number(position);
}

// For a run or a message.
inline std::string StagedKey(std::string_view application, uint32_t partition,
                             const storage::MovedItem& item) {
  if (item.has_run()) {
    return Key(Kind::kStaged)
        .Name(application)
        .Number(partition)
        .Number(storage::MovedItem::RUN)
        .Bytes(item.run().key())
        .Rest(item.run().workflow());
  }
  int64_t due = item.stage() == storage::MovedItem::DELAYED ? item.message().message().due_at_ms() : 0;
  if (item.stage() == storage::MovedItem::DUE && !IsAheadOfItsKey(item.message())) due = 1;
  return StagedMessageKey(application, partition, item.stage(), due, item.from(), item.message().position());
}

}  // namespace waybill::records
