#pragma once

#include <cstdint>

#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/store_writer.h"

namespace waybill::repair {

// Copies results, idempotency keys and undo records, and completes their retention indexes and those indexes'
// sums. `now` is the node's steady time.
void CopyRetainedValues(DamagedStore& source, StoreWriter& target, int64_t now);

// Copies the history, and rebuilds its locators and page records.
void CopyHistory(DamagedStore& source, StoreWriter& target);

}  // namespace waybill::repair
