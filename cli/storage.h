// The store that a configuration names.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "broker/config/config.h"
#include "broker/storage/store/store.h"

namespace waybill::cli {

// Checks the store's settings without opening it.
absl::Status CheckStorage(const config::Config& config);

absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const config::Config& config);

// Whether a broker should start without the store, and wait for as long as that is UNAVAILABLE.
bool IsWorthWaitingFor(const config::Config& config);

// Names the store for the log, after the words "keeps its messages in". The text has no password.
std::string DescribeStorage(const config::Config& config);

}  // namespace waybill::cli
