#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Lists the records that hold the runs and messages of the partition that is about to move, while it still
// runs. It passes once over the application's records, and follows the writes from then on. So the pause
// reads nothing that belongs to other partitions only.
class RecordFinder {
 public:
  explicit RecordFinder(PartitionContext& context)
      : context_(context), number_(context.record.outgoing().partition()) {}

  // Reads on. Returns true if it has nothing to do: the pass has ended, or the list is full.
  bool Step();
  // Must see each commit.
  void NoteWrites();

  bool empty() const { return keys_.empty(); }
  // Takes some keys of the store off the list.
  std::vector<std::string> Take();
  void PutBack(std::string key) { keys_.insert(std::move(key)); }

 private:
  void Read();

  PartitionContext& context_;
  const uint32_t number_;
  const std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
  // An index into the kinds of records that it goes through, and the next key of that kind.
  size_t kind_ = 0;
  std::string cursor_;
  bool reading_ = false;
  std::set<std::string> keys_;
};

}  // namespace waybill::core
