#include "connector/tables/pending_rows.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "connector/tables/text.h"

namespace waybill::connector {
namespace {

using Clock = std::chrono::steady_clock;

// A larger row is flagged without being read. It is RabbitMQ's default limit, and above Waybill's.
constexpr int64_t kMaxRowBytes = int64_t{128} << 20;

// From rows of id and size.
std::vector<int64_t> IdsOfOneBatch(const sql::Rows& sizes) {
  std::vector<int64_t> ids;
  for (size_t bytes = 0; ids.size() < sizes.size() && bytes < kBatchBytes;) {
    const sql::Row& row = sizes[ids.size()];
    bytes += sql::IntegerOf(row[1]).value_or(0);
    ids.push_back(sql::IntegerOf(row[0]).value_or(0));
  }
  return ids;
}

}  // namespace

PendingRows::PendingRows(Session& session, Layout layout, absl::Duration poll_interval)
    : session_(session), layout_(std::move(layout)), poll_interval_(poll_interval) {}

absl::Status PendingRows::Check() {
  return session_.Require(layout_.table,
                          absl::StrCat(layout_.id, ", ", layout_.payload, ", ", layout_.others));
}

absl::Status PendingRows::Read(const std::string& condition, const sql::Parameters& parameters) {
  rows_.clear();
  if (!AwaitPoll()) return absl::OkStatus();
  // Sizes come first, so that a batch of large rows cannot fill the memory.
  const absl::StatusOr<sql::Rows> sizes = session_.Query(
      absl::StrCat("SELECT ", layout_.id, ", ", PayloadSize(), " FROM ", layout_.table, " WHERE ",
                   layout_.pending, " AND ", condition, " ORDER BY ", layout_.id, " {limit_batch}"),
      parameters);
  if (!sizes.ok()) return sizes.status();
  if (!sizes->empty()) {
    auto rows = Fetch(absl::StrCat(IdIsOneOf(IdsOfOneBatch(*sizes)), " AND ", layout_.pending));
    if (!rows.ok()) return rows.status();
    rows_ = *std::move(rows);
  }
  if (rows_.empty()) next_poll_ = Clock::now() + absl::ToChronoMilliseconds(poll_interval_);
  return absl::OkStatus();
}

bool PendingRows::AwaitPoll() const {
  std::this_thread::sleep_until(
      std::min(next_poll_, Clock::now() + absl::ToChronoMilliseconds(kTakeTimeout)));
  return Clock::now() >= next_poll_;
}

absl::StatusOr<std::vector<PendingRows::Row>> PendingRows::Fetch(const std::string& condition) {
  // A SQLite column also takes blobs, which its driver would spell out in hexadecimal.
  const std::string text = session_.dialect() == sql::Dialect::kSqlite
                               ? absl::StrCat("CAST(", layout_.payload, " AS TEXT)")
                               : layout_.payload;
  absl::StatusOr<sql::Rows> found =
      session_.Query(absl::StrCat("SELECT ", layout_.id, ", ", PayloadSize(), ", CASE WHEN ", PayloadSize(),
                                  " <= ", kMaxRowBytes, " THEN ", text, " END, ", layout_.others, " FROM ",
                                  layout_.table, " WHERE ", condition, " ORDER BY ", layout_.id));
  if (!found.ok()) return found.status();
  std::vector<Row> rows;
  rows.reserve(found->size());
  for (sql::Row& cells : *found) {
    rows.push_back({.id = sql::IntegerOf(cells[0]).value_or(0),
                    .payload = PayloadOf(std::move(cells[2]), sql::IntegerOf(cells[1]).value_or(0)),
                    .others = {cells.begin() + 3, cells.end()}});
  }
  return rows;
}

absl::StatusOr<std::string> PendingRows::PayloadOf(sql::Cell text, int64_t size) const {
  if (size > kMaxRowBytes)
    return absl::InvalidArgumentError(
        absl::StrCat(layout_.payload, " has ", size, " bytes, over the limit of ", kMaxRowBytes));
  if (!text) return absl::InvalidArgumentError(layout_.payload + " is NULL");
  // That driver stops at a zero byte.
  if (session_.dialect() == sql::Dialect::kSqlite && std::ssize(*text) != size)
    return absl::InvalidArgumentError(layout_.payload + " is not text; binary data takes Base64");
  return *std::move(text);
}

absl::Status PendingRows::Settle(const Batch& batch, const std::string& mark_sent,
                                 absl::FunctionRef<absl::Status(int64_t, const std::string&)> flag) {
  return session_.Transact([&] {
    absl::Status status;
    std::vector<int64_t> sent;
    for (size_t i = 0; i < batch.size() && status.ok(); ++i) {
      if (batch[i].disposition == Disposition::kDelivered) sent.push_back(rows_[i].id);
      if (batch[i].disposition == Disposition::kRefused)
        status = flag(rows_[i].id, AsText(std::string(batch[i].reason.message())));
    }
    if (status.ok() && !sent.empty())
      status = session_.Execute(
          absl::StrCat("UPDATE ", layout_.table, " SET ", mark_sent, " WHERE ", IdIsOneOf(sent)));
    // The updates hold their rows by now, so what is checked here is what was marked.
    return status.ok() ? CheckUnchanged() : status;
  });
}

absl::Status PendingRows::CheckUnchanged() {
  std::vector<int64_t> ids(rows_.size());
  std::ranges::transform(rows_, ids.begin(), &Row::id);
  const absl::StatusOr<std::vector<Row>> now = Fetch(IdIsOneOf(ids));
  if (!now.ok()) return now.status();
  for (const Row& row : *now) {
    const auto sent = std::ranges::lower_bound(rows_, row.id, {}, &Row::id);
    if (sent == rows_.end() || *sent != row)
      return absl::AbortedError(
          absl::StrCat("row ", row.id, " of ", layout_.table, " changed while it was being sent"));
  }
  return absl::OkStatus();
}

std::string PendingRows::IdIsOneOf(const std::vector<int64_t>& ids) const {
  return absl::StrCat(layout_.id, " IN (", absl::StrJoin(ids, ","), ")");
}

std::string PendingRows::PayloadSize() const {
  if (session_.dialect() == sql::Dialect::kSqlite)
    return absl::StrCat("LENGTH(CAST(", layout_.payload, " AS BLOB))");
  return absl::StrCat(session_.dialect() == sql::Dialect::kSqlServer ? "DATALENGTH(" : "OCTET_LENGTH(",
                      layout_.payload, ")");
}

}  // namespace waybill::connector
