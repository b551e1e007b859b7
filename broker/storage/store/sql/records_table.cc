#include "broker/storage/store/sql/records_table.h"

#include <zlib.h>

#include <vector>

#include "absl/strings/str_cat.h"

namespace waybill::store {
namespace {

using sql::Bytes;

// PostgreSQL indexes about 2,700 bytes at most. The broker's keys stay under 1,500.
constexpr size_t kMaxKeyBytes = 2048;
constexpr size_t kMaxShortBytes = 2048;
// Large enough that a segment mostly takes one part.
constexpr size_t kPartBytes = 320 << 10;
// A driver that sends a statement as text may double it.
constexpr size_t kStatementBytes = 400 << 10;
static_assert(kPartBytes + kMaxKeyBytes <= kStatementBytes &&
              2 * kStatementBytes < RecordsTable::kPacketBytes);
// Each number of rows is a prepared statement of its own.
constexpr size_t kRowsInStatement = 48;
constexpr size_t kRowsInPage = 64;

// The bits of value_size: the size in the lowest 31, this flag, and then 31 bits of CRC-32.
constexpr int64_t kHasChecksum = int64_t{1} << 31;
constexpr int64_t kLow31Bits = kHasChecksum - 1;

// The record_key of the rows that list damaged keys.
constexpr Bytes kDamageListKey{"damaged keys"};
constexpr const char* kInsertRows =
    "INSERT INTO waybill_records (record_key, part, value_size, short_value, long_value) VALUES ";

// Gathers rows, and runs `start` + `row`, `row`, ... + `end` for as many as fit.
class MultiRowStatement {
 public:
  MultiRowStatement(sql::Connection& session, const char* start, const char* row, const char* end)
      : session_(session), start_(start), row_(row), end_(end) {}

  void Add(std::initializer_list<sql::Parameter> row, size_t bytes) {
    if (rows_ == kRowsInStatement || bytes_ + bytes > kStatementBytes) Flush().IgnoreError();
    parameters_.insert(parameters_.end(), row);
    ++rows_;
    bytes_ += bytes;
  }

  // Returns the first failure. No statement has run after that one.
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
  // A queue's rows are soon deleted, so vacuum eagerly. Compressing them costs more than writing them.
  return {table("BYTEA", "BYTEA",
                "WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0)"),
          "ALTER TABLE waybill_records ALTER long_value SET STORAGE EXTERNAL"};
}

// SQLite's driver gives NULL for an empty value.
std::string_view BytesOf(const sql::Cell& cell) {
  return cell ? std::string_view(*cell) : std::string_view();
}

int64_t SizeWithChecksum(std::string_view key, std::string_view value) {
  uLong crc = 0;
  for (const std::string_view bytes : {key, value}) {
    if (!bytes.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  return ((static_cast<int64_t>(crc) & kLow31Bits) << 32) | kHasChecksum | std::ssize(value);
}

// Keys of one byte get no checksum. They hold the format version, which release 0.1 must be able to read in
// order to refuse a newer store, and it knows no checksums.
int64_t ValueSizeColumn(std::string_view key, std::string_view value) {
  return key.size() == 1 ? std::ssize(value) : SizeWithChecksum(key, value);
}

bool IsIntact(std::string_view key, std::string_view value, const sql::Cell& value_size) {
  const int64_t stored = sql::IntegerOf(value_size).value_or(-1);
  if ((stored & kLow31Bits) != std::ssize(value)) return false;
  return stored == std::ssize(value) || stored == SizeWithChecksum(key, value);
}

constexpr const char* kDamageCause = "a value in the table waybill_records is incomplete or altered";

}  // namespace

absl::Status RecordsTable::Create(sql::Connection& session) {
  for (const std::string& statement : CreateStatements(session.dialect())) {
    if (absl::Status created = session.Execute(statement); !created.ok()) return created;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> RecordsTable::Get(std::string_view key) const {
  absl::StatusOr<std::optional<std::string>> value = ReadValue(key);
  if (absl::IsDataLoss(value.status()) && damaged_keys_.emplace(key).second)
    unsaved_damage_.emplace_back(key);
  return value;
}

absl::StatusOr<std::optional<std::string>> RecordsTable::ReadValue(std::string_view key) const {
  std::string value;
  for (int64_t part = 0;;) {
    const absl::StatusOr<sql::Rows> rows = session_->Query(
        "SELECT part, value_size, short_value, long_value FROM waybill_records"
        " WHERE record_key = ? AND part >= ? ORDER BY part LIMIT 16",
        {Bytes{key}, part});
    if (!rows.ok()) return rows.status();
    if (rows->empty() && part == 0) return std::nullopt;
    if (rows->empty()) return absl::DataLossError(kDamageCause);
    for (const sql::Row& row : *rows) {
      if (sql::IntegerOf(row[0]) != part++) return absl::DataLossError(kDamageCause);
      value.append(BytesOf(row[2])).append(BytesOf(row[3]));
    }
    if (IsIntact(key, value, rows->front()[1])) return value;
  }
}

absl::Status RecordsTable::Scan(std::string_view begin, std::string_view end, Visitor visit) const {
  // It asks for every part, or else it would not notice a value that has lost its first.
  const std::string statement = absl::StrCat(
      "SELECT record_key, value_size, short_value FROM waybill_records"
      " WHERE record_key >= ? AND record_key < ? AND part >= 0 ORDER BY record_key LIMIT ",
      kRowsInPage);
  for (std::string next(begin); next < end;) {
    const absl::StatusOr<sql::Rows> page = session_->Query(statement, {Bytes{next}, Bytes{end}});
    if (!page.ok()) return page.status();
    for (const sql::Row& row : *page) {
      const std::string_view key = BytesOf(row[0]);
      if (key < next) continue;
      next.assign(key).push_back('\0');
      const absl::StatusOr<std::string> value = ValueOfScannedRow(row);
      if (absl::IsDataLoss(value.status())) continue;
      if (!value.ok() || !visit(key, *value)) return value.status();
    }
    if (page->size() < kRowsInPage) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> RecordsTable::ValueOfScannedRow(const sql::Row& row) const {
  const std::string_view key = BytesOf(row[0]);
  if (IsIntact(key, BytesOf(row[2]), row[1])) return std::string(BytesOf(row[2]));
  absl::StatusOr<std::optional<std::string>> value = Get(key);
  if (!value.ok()) return value.status();
  if (!*value) return absl::AbortedError("another session has changed the table waybill_records");
  return **std::move(value);
}

std::vector<DamagedRange> RecordsTable::Damage() const {
  std::vector<DamagedRange> ranges;
  ranges.reserve(damaged_keys_.size());
  for (const std::string& key : damaged_keys_)
    ranges.push_back({.begin = key, .end = key + '\0', .cause = kDamageCause});
  return ranges;
}

absl::Status RecordsTable::LoadDamage() {
  const absl::StatusOr<sql::Rows> rows = session_->Query(
      "SELECT short_value FROM waybill_records WHERE record_key = ? AND part < 0", {kDamageListKey});
  if (!rows.ok()) return rows.status();
  for (const sql::Row& row : *rows) damaged_keys_.emplace(BytesOf(row[0]));
  return absl::OkStatus();
}

absl::Status RecordsTable::SaveDamage() {
  if (unsaved_damage_.empty()) return absl::OkStatus();
  const absl::StatusOr<sql::Rows> lowest = session_->Query(
      "SELECT MIN(part) FROM waybill_records WHERE record_key = ? AND part < 0", {kDamageListKey});
  if (!lowest.ok()) return lowest.status();
  int64_t part = sql::IntegerOf(lowest->at(0)[0]).value_or(0);
  const std::vector<std::string> keys = std::exchange(unsaved_damage_, {});
  MultiRowStatement rows(*session_, kInsertRows, "(?,?,?,?,?)", "");
  for (const std::string& key : keys)
    rows.Add({kDamageListKey, --part, std::ssize(key), Bytes{key}, Bytes{}}, key.size());
  return rows.Flush();
}

// A key's old value may have more parts than its new one, so every key is erased first.
absl::Status RecordsTable::Write(const Batch& batch) {
  absl::Status status = SaveDamage();
  if (status.ok()) status = Erase(batch);
  return status.ok() ? Insert(batch) : status;
}

absl::Status RecordsTable::Erase(const Batch& batch) {
  MultiRowStatement keys(*session_, "DELETE FROM waybill_records WHERE part >= 0 AND record_key IN (", "?",
                         ")");
  for (const auto& [key, value] : batch) {
    if (key.size() > kMaxKeyBytes)
      return absl::InvalidArgumentError(absl::StrCat("a key takes at most ", kMaxKeyBytes, " bytes"));
    keys.Add({Bytes{key}}, key.size());
  }
  return keys.Flush();
}

absl::Status RecordsTable::Insert(const Batch& batch) {
  MultiRowStatement rows(*session_, kInsertRows, "(?,?,?,?,?)", "");
  for (const auto& [key, value] : batch) {
    if (!value) continue;
    const int64_t size = ValueSizeColumn(key, *value);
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
