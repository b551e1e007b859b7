#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/storage/store/store.h"

namespace waybill::records {

// The broker's settings for how long results and idempotency keys are kept. Format 1 noted only when each
// lapses, and the migration works out from these when it was written.
struct KeepTimes {
  absl::Duration results = absl::Hours(24);
  absl::Duration idempotency_keys = absl::Hours(24);
};

// Whether the store has format 1, or its migration was interrupted.
absl::StatusOr<bool> NeedsMigration(const store::Reader& store);

// The most disk that the migration needs before the store has given any back.
absl::StatusOr<uint64_t> MigrationBytes(const store::Reader& store);

// Brings a store from format 1 to format 2, in small commits. It rewrites indexes and counters, and no
// message or result. After an interruption the next call goes on where this one stopped. Release 0.1 refuses
// the store from the first commit on.
absl::Status Migrate(store::Store& store, const KeepTimes& keep);

}  // namespace waybill::records
