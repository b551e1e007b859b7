#include "broker/storage/store/sql/records_table.h"

#include <vector>

#include "absl/strings/str_cat.h"

namespace waybill::store {
namespace {

using sql::Bytes;

// PostgreSQL indexes about 2,700 bytes at most. The broker's keys stay under 1,500.
constexpr size_t kMaxKeyBytes = 2048;
constexpr size_t kMaxShortBytes = 2048;
// A run of messages, which closes at 256 KiB, is mostly one part.
constexpr size_t kPartBytes = 320 << 10;
// A driver that sends a statement as text may double it.
constexpr size_t kStatementBytes = 400 << 10;
static_assert(kPartBytes + kMaxKeyBytes <= kStatementBytes &&
              2 * kStatementBytes < RecordsTable::kPacketBytes);
// Each number of rows is a prepared statement of its own.
constexpr size_t kRowsInStatement = 48;
constexpr size_t kRowsInPage = 64;

// Gathers rows, and runs `start` + `row`, `row`, ... + `end` for as many as fit.
class ManyRows {
 public:
  ManyRows(sql::Connection& session, const char* start, const char* row, const char* end)
      : session_(session), start_(start), row_(row), end_(end) {}

  void Add(std::initializer_list<sql::Parameter> row, size_t bytes) {
    if (rows_ == kRowsInStatement || bytes_ + bytes > kStatementBytes) Flush().IgnoreError();
    parameters_.insert(parameters_.end(), row);
    ++rows_;
    bytes_ += bytes;
  }

  // Gives the first failure of all, after which nothing has run.
  absl::Status Flush() {
    if (rows_ > 0 && status_.ok()) {
      std::string statement = absl::StrCat(start_, row_);
      for (size_t i = 1; i < rows_; ++i) absl::StrAppend(&statement, ",", row_);
      status_ = session_.Execute(statement.append(end_), parameters_).status();
    }
    parameters_.clear();
    rows_ = bytes_ = 0;
    return status_;
  }

 private:
  sql::Connection& session_;
  const char* const start_;
  const char* const row_;
  const char* const end_;
  sql::Parameters parameters_;
  size_t rows_ = 0;
  size_t bytes_ = 0;
  absl::Status status_;
};

std::vector<std::string> CreateStatements(sql::Dialect dialect) {
  const auto table = [](const std::string& key, const char* blob, const char* options) {
    return absl::StrCat("CREATE TABLE IF NOT EXISTS waybill_records (record_key ", key,
                        " NOT NULL, part INTEGER NOT NULL, value_size BIGINT NOT NULL, short_value ", blob,
                        " NOT NULL, long_value ", blob, " NOT NULL, PRIMARY KEY (record_key, part)) ",
                        options);
  };
  if (dialect == sql::Dialect::kSqlite) return {table("BLOB", "BLOB", "")};
  if (dialect == sql::Dialect::kMySql) {
    return {table(absl::StrCat("VARBINARY(", kMaxKeyBytes, ")"), "MEDIUMBLOB",
                  "ENGINE = InnoDB ROW_FORMAT = DYNAMIC")};
  }
  // A queue's rows die young, however many there are; and compressing them costs more than writing them.
  return {table("BYTEA", "BYTEA",
                "WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0)"),
          "ALTER TABLE waybill_records ALTER long_value SET STORAGE EXTERNAL"};
}

// SQLite's driver gives NULL for an empty value.
std::string_view BytesOf(const sql::Cell& cell) {
  return cell ? std::string_view(*cell) : std::string_view();
}

absl::Status Damaged() { return absl::DataLossError("a value in the table waybill_records has lost a part"); }

}  // namespace

absl::Status RecordsTable::Create(sql::Connection& session) {
  for (const std::string& statement : CreateStatements(session.dialect())) {
    if (absl::Status created = session.Execute(statement); !created.ok()) return created;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> RecordsTable::Get(std::string_view key) const {
  std::string value;
  for (int64_t part = 0;;) {
    const absl::StatusOr<sql::Rows> rows = session_->Query(
        "SELECT value_size, short_value, long_value FROM waybill_records"
        " WHERE record_key = ? AND part >= ? ORDER BY part LIMIT 16",
        {Bytes{key}, part});
    if (!rows.ok()) return rows.status();
    if (rows->empty())
      return part == 0 ? absl::StatusOr<std::optional<std::string>>(std::nullopt) : Damaged();
    for (const sql::Row& row : *rows) value.append(BytesOf(row[1])).append(BytesOf(row[2]));
    if (std::ssize(value) == sql::IntegerOf(rows->front()[0])) return value;
    part += std::ssize(*rows);
  }
}

absl::Status RecordsTable::Scan(std::string_view begin, std::string_view end, Visitor visit) const {
  const std::string statement = absl::StrCat(
      "SELECT record_key, value_size, short_value FROM waybill_records"
      " WHERE record_key >= ? AND record_key < ? AND part = 0 ORDER BY record_key LIMIT ",
      kRowsInPage);
  for (std::string next(begin); next < end;) {
    const absl::StatusOr<sql::Rows> page = session_->Query(statement, {Bytes{next}, Bytes{end}});
    if (!page.ok()) return page.status();
    for (const sql::Row& row : *page) {
      const std::string_view key = BytesOf(row[0]);
      const bool is_short = std::ssize(BytesOf(row[2])) == sql::IntegerOf(row[1]);
      const absl::StatusOr<std::optional<std::string>> whole = is_short ? std::nullopt : Get(key);
      if (!whole.ok()) return whole.status();
      if (!is_short && !*whole) return Damaged();
      if (!visit(key, BytesOf(is_short ? row[2] : *whole))) return absl::OkStatus();
    }
    if (page->size() < kRowsInPage) break;
    next.assign(BytesOf(page->back()[0])).push_back('\0');
  }
  return absl::OkStatus();
}

// A key's old value may have more parts than its new one, so every key is erased first.
absl::Status RecordsTable::Write(const Batch& batch) {
  const absl::Status erased = Erase(batch);
  return erased.ok() ? Insert(batch) : erased;
}

absl::Status RecordsTable::Erase(const Batch& batch) {
  ManyRows keys(*session_, "DELETE FROM waybill_records WHERE record_key IN (", "?", ")");
  for (const auto& [key, value] : batch) {
    if (key.size() > kMaxKeyBytes)
      return absl::InvalidArgumentError(absl::StrCat("a key takes at most ", kMaxKeyBytes, " bytes"));
    keys.Add({Bytes{key}}, key.size());
  }
  return keys.Flush();
}

absl::Status RecordsTable::Insert(const Batch& batch) {
  ManyRows rows(*session_,
                "INSERT INTO waybill_records (record_key, part, value_size, short_value, long_value) VALUES ",
                "(?,?,?,?,?)", "");
  for (const auto& [key, value] : batch) {
    if (!value) continue;
    const int64_t size = std::ssize(*value);
    if (value->size() <= kMaxShortBytes) {
      rows.Add({Bytes{key}, int64_t{0}, size, Bytes{*value}, Bytes{}}, key.size() + value->size());
      continue;
    }
    for (int64_t part = 0; part * kPartBytes < value->size(); ++part) {
      const std::string_view piece = std::string_view(*value).substr(part * kPartBytes, kPartBytes);
      rows.Add({Bytes{key}, part, size, Bytes{}, Bytes{piece}}, key.size() + piece.size());
    }
  }
  return rows.Flush();
}

}  // namespace waybill::store
