#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "sql/connection.h"

namespace waybill::store {

// One opening of the store. The database holds the number of the latest, and only that one can commit.
class Epoch {
 public:
  // Whether the epoch's table exists. It is created last, so then the other table does too.
  static absl::StatusOr<bool> HasTable(sql::Connection& session);
  static absl::Status CreateTable(sql::Connection& session);

  // Ends the previous epoch, after waiting for any of its commits that is under way.
  static absl::StatusOr<Epoch> Begin(sql::Connection& session);

  // Each is UNAVAILABLE once a later epoch has begun. After Lock(), none can until the transaction ends.
  absl::Status Check(sql::Connection& session) const;
  absl::Status Lock(sql::Connection& session) const;

 private:
  explicit Epoch(int64_t number) : number_(number) {}

  int64_t number_;
};

}  // namespace waybill::store
