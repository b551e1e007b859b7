#pragma once

#include <memory>
#include <utility>

#include "broker/storage/store/store.h"
#include "sql/connection.h"

namespace waybill::store {

// The table waybill_records, as one session sees it.
//
// A short value is in its key's one row, and comes with a scan. A long one is cut into parts that fit any
// server's packets, a row each, and is read only when it is wanted.
class RecordsTable final : public Reader {
 public:
  // What a MySQL server's max_allowed_packet must be.
  static constexpr int64_t kPacketBytes = 1 << 20;

  explicit RecordsTable(std::unique_ptr<sql::Connection> session) : session_(std::move(session)) {}

  static absl::Status Create(sql::Connection& session);

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override;
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override;

  // For use in a transaction.
  absl::Status Write(const Batch& batch);

  sql::Connection& session() const { return *session_; }

 private:
  absl::Status Erase(const Batch& batch);
  absl::Status Insert(const Batch& batch);

  std::unique_ptr<sql::Connection> session_;
};

}  // namespace waybill::store
