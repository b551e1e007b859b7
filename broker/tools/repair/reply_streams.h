#pragma once

#include <cstdint>

#include "broker/storage/store/store.h"
#include "broker/tools/repair/damaged_store.h"
#include "broker/tools/repair/store_writer.h"

namespace waybill::repair {

// Copies the stored replies of durable streams. A stream that has lost its count or its call ends with
// DATA_LOSS. The queues and the retained values must be in `target` already, which writes to `written`.
void CopyReplyStreams(DamagedStore& source, StoreWriter& target, const store::Reader& written, int64_t now);

}  // namespace waybill::repair
