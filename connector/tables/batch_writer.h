#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "connector/message.h"
#include "connector/tables/session.h"

namespace waybill::connector {

// The table that a sink inserts into.
struct InsertTarget {
  std::string table;
  // Those that the sink fills, with ", " between.
  std::string columns;
  uint64_t max_message_bytes = 0;
};

// Inserts the rows of these messages. It runs in a transaction.
using InsertRows = absl::FunctionRef<absl::Status(std::span<Message* const>)>;

// Delivers the pending messages in one transaction. If that fails over some of them, the others are written
// without them. A message is refused only for an error that is known to be its row's fault. After an error of
// unknown cause it is deferred.
absl::Status WriteBatch(Session& session, const InsertTarget& target, Batch& batch, InsertRows insert);

}  // namespace waybill::connector
