#include "broker/storage/store/sql/epoch.h"

#include "absl/strings/str_cat.h"

namespace waybill::store {
namespace {

absl::Status CheckOneRow(const absl::StatusOr<int64_t>& rows) {
  if (!rows.ok() || *rows == 1) return rows.status();
  return absl::UnavailableError("another broker has taken over");
}

}  // namespace

absl::StatusOr<bool> Epoch::HasTable(sql::Connection& session) {
  const absl::StatusOr<sql::Rows> rows = session.Query("SELECT epoch FROM waybill_epoch");
  if (rows.ok()) return !rows->empty();
  if (absl::IsFailedPrecondition(rows.status())) return false;
  return rows.status();
}

absl::Status Epoch::CreateTable(sql::Connection& session) {
  const absl::Status created = session.Execute(
      absl::StrCat("CREATE TABLE IF NOT EXISTS waybill_epoch"
                   " (id INTEGER PRIMARY KEY, epoch BIGINT NOT NULL, commits BIGINT NOT NULL)",
                   session.dialect() == sql::Dialect::kMySql ? " ENGINE = InnoDB" : ""));
  return created.ok() ? session.Execute("INSERT INTO waybill_epoch VALUES (1, 0, 0)") : created;
}

// With a synchronous replica this commit returns only once the replica has all that came before it. So the
// new broker never confirms what an old one had committed on the primary alone.
absl::StatusOr<Epoch> Epoch::Begin(sql::Connection& session) {
  std::optional<int64_t> number;
  absl::Status status = session.Transact([&] {
    absl::Status raised =
        session.Execute("UPDATE waybill_epoch SET epoch = epoch + 1, commits = 0 WHERE id = 1");
    if (!raised.ok()) return raised;
    const absl::StatusOr<sql::Rows> rows = session.Query("SELECT epoch FROM waybill_epoch WHERE id = 1");
    if (rows.ok() && !rows->empty()) number = sql::IntegerOf(rows->front()[0]);
    return rows.status();
  });
  if (!status.ok()) return status;
  if (!number) return absl::DataLossError("the table waybill_epoch is damaged");
  return Epoch(*number);
}

absl::Status Epoch::Check(sql::Connection& session) const {
  return CheckOneRow(session.Execute("SELECT id FROM waybill_epoch WHERE id = 1 AND epoch = ?", {number_}));
}

absl::Status Epoch::Lock(sql::Connection& session) const {
  return CheckOneRow(session.Execute(
      "UPDATE waybill_epoch SET commits = commits + 1 WHERE id = 1 AND epoch = ?", {number_}));
}

}  // namespace waybill::store
