#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace waybill::store {

// Readies one of RocksDB's write-ahead logs for replay: cuts off a last commit that was torn, and syncs
// the rest, which a killed broker may not have. Any other damage is DATA_LOSS, and changes nothing.
// `has_last_commit` is false if a later log holds commits, which proves that this one's were whole.
//
// None of RocksDB's recovery modes draws this line. Even the strict one that allows a torn tail takes a
// damaged length in the last 32 KiB for the end of the log, and a tail with unwritten sectors for damage.
absl::Status SettleLog(const std::filesystem::path& path, bool has_last_commit);

}  // namespace waybill::store
