#pragma once

#include <cstddef>

#include "broker/core/partitions/partition_context.h"

namespace waybill::core {

// Gathers the items of the outgoing transfer into parts, and sends them. It has the context's owner prepare
// the next commit, which must then call Flush().
class PartWriter {
 public:
  explicit PartWriter(PartitionContext& context) : context_(context) {}

  void Add(storage::MovedItem&& item);
  void Flush();
  // Of all that it has been given.
  size_t total_bytes() const { return total_bytes_; }
  // Sends the transfer's last part.
  void Finish() { Send(/*is_last=*/true); }

 private:
  void Send(bool is_last);

  PartitionContext& context_;
  Control::Part part_;
  size_t bytes_ = 0;
  size_t total_bytes_ = 0;
};

}  // namespace waybill::core
