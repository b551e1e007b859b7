#pragma once

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/storage/store/store.h"
#include "sql/connection.h"

namespace waybill::store {

// The table waybill_records, as one session sees it.
//
// A short value is in its key's one row, and comes with a scan. A long one is cut into parts that fit any
// server's packets, a row each, and is read only when it is wanted.
//
// The column value_size holds the value's size and, in its upper half, a checksum. Rows with a negative part
// are no values: they list the keys that have been found damaged.
class RecordsTable final : public Reader {
 public:
  // What a MySQL server's max_allowed_packet must be.
  static constexpr int64_t kPacketBytes = 1 << 20;

  explicit RecordsTable(std::unique_ptr<sql::Connection> session) : session_(std::move(session)) {}

  static absl::Status Create(sql::Connection& session);

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override;
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override;

  std::vector<DamagedRange> Damage() const override;

  // Reads the list of damaged keys that earlier runs have saved.
  absl::Status LoadDamage();
  bool has_unsaved_damage() const { return !unsaved_damage_.empty(); }

  // Writes the batch, and saves the damage found since the last write. Call it in a transaction.
  absl::Status Write(const Batch& batch);

  sql::Connection& session() const { return *session_; }

 private:
  absl::Status Erase(const Batch& batch);
  absl::Status Insert(const Batch& batch);
  absl::Status SaveDamage();
  absl::StatusOr<std::optional<std::string>> ReadValue(std::string_view key) const;
  absl::StatusOr<std::string> ValueOfScannedRow(const sql::Row& row) const;

  std::unique_ptr<sql::Connection> session_;
  // Reads add to these two.
  mutable std::set<std::string, std::less<>> damaged_keys_;
  mutable std::vector<std::string> unsaved_damage_;
};

}  // namespace waybill::store
