#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "broker/storage/store/store.h"

namespace waybill::repair {

// Reads a data folder without locking or changing it, so a broker may have it open. A read can then fail,
// because that broker has replaced a table. It does not handle damage. Null if the folder holds no store.
absl::StatusOr<std::unique_ptr<store::Reader>> OpenFolderReadOnly(const std::string& folder);

}  // namespace waybill::repair
