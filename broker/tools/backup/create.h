#pragma once

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "broker/tools/backup/archive.h"
#include "waybill/admin.pb.h"

namespace waybill::backup {

using FetchPage = absl::FunctionRef<absl::StatusOr<admin::Response>(const admin::Backup&)>;

// Copies a running node's store, as it is at one instant, into a new or empty folder.
absl::StatusOr<Summary> Create(FetchPage fetch, const std::filesystem::path& folder);

}  // namespace waybill::backup
