// The store that a configuration names.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/config/config.h"
#include "broker/storage/store/store.h"

namespace waybill::cli {

// Checks the store's settings without opening it.
absl::Status CheckStorage(const config::Config& config);

// What a broker's start would do to a store of an older format.
struct Migration {
  uint64_t needed_bytes = 0;
  // Nothing if the store is not on a local disk.
  std::optional<uint64_t> free_bytes;
};

// Nothing if there is no store yet, or it has the present format. It only reads, and takes no lock or lease,
// so a broker may be running on the store.
absl::StatusOr<std::optional<Migration>> FindPendingMigration(const config::Config& config);

// RESOURCE_EXHAUSTED if the disk has less room than the migration needs.
absl::Status CheckRoomFor(const Migration& migration);

// Refuses a store of an older format whose disk has no room for the migration.
absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const config::Config& config);

// Whether a broker should start without the store, and wait for as long as that is UNAVAILABLE.
bool IsWorthWaitingFor(const config::Config& config);

// Names the store for the log, after the words "keeps its messages in". The text has no password.
std::string DescribeStorage(const config::Config& config);

}  // namespace waybill::cli
