#include "connector/tables/inbox.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "connector/tables/batch_writer.h"
#include "connector/tables/text.h"
#include "view/json.h"

namespace waybill::connector {
namespace {

using Clock = std::chrono::steady_clock;
using Messages = std::span<Message* const>;

constexpr const char* kInboxColumns =
    "application, message_id, sender, method, topic, message_key, headers, payload, is_base64, received_at";
constexpr const char* kRow = "(?, ?, ?, ?, ?, ?, ?, ?, ?, {now})";
constexpr const char* kSeenColumns = "receipt, seen_at";
constexpr absl::Duration kCleanupInterval = absl::Minutes(1);

std::string SeenTable(const InboxSettings& settings) { return settings.table + "_seen"; }

std::string HeadersJson(const Headers& headers) {
  view::JsonObject json;
  for (const auto& [name, value] : headers) json.Bytes(name, value);
  return headers.empty() ? "" : json.ToString();
}

class Inbox final : public Sink {
 public:
  Inbox(Session session, InboxSettings settings, uint64_t max_bytes)
      : session_(std::move(session)), settings_(std::move(settings)), max_bytes_(max_bytes) {
    // The first cleanup waits: after a long stop, the ids that seem old are those of the messages about to
    // come again.
    ScheduleCleanup();
  }

  absl::Status Put(Batch& batch) override {
    const absl::Status stored = WriteBatch(session_, {settings_.table, kInboxColumns, max_bytes_}, batch,
                                           [this](Messages messages) { return Store(messages); });
    return stored.ok() ? DeleteExpiredIds() : stored;
  }

  absl::Status Idle() override { return DeleteExpiredIds(); }

 private:
  // Each subscriber's copy of an event has the same id, and applications may share a table.
  std::string ReceiptOf(const Message& message) const {
    return absl::StrCat(settings_.application, " ", message.id);
  }

  absl::Status Store(Messages messages) {
    texts_.clear();
    absl::StatusOr<std::set<std::string>> seen = SeenAmong(messages);
    if (!seen.ok()) return seen.status();
    const int64_t now = absl::ToUnixSeconds(absl::Now());
    // The commit that stored these may have failed to reach the disk or the replica. Only a commit that
    // writes something waits for that.
    if (!seen->empty()) {
      absl::Status touched = session_.Execute(
          absl::StrCat("UPDATE ", SeenTable(settings_), " SET seen_at = seen_at + 1 WHERE receipt = ?"),
          {*seen->begin()});
      if (!touched.ok()) return touched;
    }
    std::vector<sql::Parameters> receipts;
    std::vector<sql::Parameters> rows;
    for (const Message* message : messages) {
      const auto [receipt, is_new] = seen->insert(ReceiptOf(*message));
      if (!is_new) continue;
      receipts.push_back({*receipt, now});
      rows.push_back(RowOf(*message));
    }
    absl::Status recorded =
        session_.Insert(absl::StrCat(SeenTable(settings_), " (", kSeenColumns, ")"), "(?, ?)", receipts);
    if (absl::IsAlreadyExists(recorded))
      return absl::AbortedError("another connector has just stored the same message");
    if (!recorded.ok()) return recorded;
    return session_.Insert(absl::StrCat(settings_.table, " (", kInboxColumns, ")"), kRow, rows);
  }

  absl::StatusOr<std::set<std::string>> SeenAmong(Messages messages) {
    std::set<std::string> seen;
    while (!messages.empty()) {
      sql::Parameters receipts(ChunkSize(messages.size()));
      for (size_t i = 0; i < receipts.size(); ++i) receipts[i] = Keep(ReceiptOf(*messages[i]));
      const absl::StatusOr<sql::Rows> rows =
          session_.Query(absl::StrCat("SELECT receipt FROM ", SeenTable(settings_), " WHERE receipt IN (",
                                      Repeated("?", receipts.size()), ")"),
                         receipts);
      if (!rows.ok()) return rows.status();
      for (const sql::Row& row : *rows) seen.insert(row[0].value_or(""));
      messages = messages.subspan(receipts.size());
    }
    return seen;
  }

  sql::Parameters RowOf(const Message& message) {
    const bool binary = message.content_type == kProtobufType || !IsText(message.payload);
    return {settings_.application,
            message.id,
            message.sender,
            KeepOrNull(message.method),
            KeepOrNull(message.topic),
            KeepOrNull(AsText(message.key)),
            KeepOrNull(HeadersJson(message.headers)),
            binary ? Keep(absl::Base64Escape(message.payload)) : message.payload,
            std::string_view(binary ? "1" : "0")};
  }

  std::string_view Keep(std::string text) { return texts_.emplace_back(std::move(text)); }
  sql::Parameter KeepOrNull(std::string text) {
    return text.empty() ? sql::Parameter() : Keep(std::move(text));
  }

  absl::Status DeleteExpiredIds() {
    if (Clock::now() < next_cleanup_) return absl::OkStatus();
    // It deletes a slice after each batch. Deleting all at once could outlast the statement's timeout, and so
    // never succeed.
    const absl::StatusOr<sql::Rows> oldest =
        session_.Query(absl::StrCat("SELECT seen_at FROM ", SeenTable(settings_),
                                    " WHERE seen_at < ? ORDER BY seen_at {limit_batch}"),
                       {absl::ToUnixSeconds(absl::Now() - settings_.keep_ids)});
    if (!oldest.ok()) return oldest.status();
    if (oldest->size() < kBatchMessages) ScheduleCleanup();
    if (oldest->empty()) return absl::OkStatus();
    return session_.Execute(absl::StrCat("DELETE FROM ", SeenTable(settings_), " WHERE seen_at <= ?"),
                            {sql::IntegerOf(oldest->back()[0]).value_or(0)});
  }

  void ScheduleCleanup() {
    next_cleanup_ = Clock::now() + absl::ToChronoMilliseconds(std::min(kCleanupInterval, settings_.keep_ids));
  }

  Session session_;
  const InboxSettings settings_;
  const uint64_t max_bytes_;
  // What the parameters of the present transaction point into.
  std::deque<std::string> texts_;
  Clock::time_point next_cleanup_;
};

}  // namespace

std::vector<Session::Table> InboxTables(const InboxSettings& settings) {
  return {{.name = settings.table,
           .columns = "id {serial}, application {short_text} NOT NULL, message_id {short_text} NOT NULL, "
                      "sender {short_text} NOT NULL, method {text}, topic {short_text}, message_key {text}, "
                      "headers {text}, payload {text} NOT NULL, is_base64 {flag} NOT NULL, "
                      "received_at {time} NOT NULL"},
          {.name = SeenTable(settings),
           .columns = "receipt {short_text} PRIMARY KEY, seen_at BIGINT NOT NULL",
           .index = "seen_at"}};
}

absl::StatusOr<std::unique_ptr<Sink>> OpenInbox(const DatabaseAccess& access, const InboxSettings& settings,
                                                const FlowContext& context) {
  absl::StatusOr<Session> session = Session::Open(access.database);
  if (!session.ok()) return session.status();
  absl::Status usable = session->Require(settings.table, kInboxColumns);
  usable.Update(session->Require(SeenTable(settings), kSeenColumns));
  if (usable.ok()) usable = session->WarnOfDurability(settings.table, context);
  if (!usable.ok()) return usable;
  return std::make_unique<Inbox>(*std::move(session), settings, access.max_message_bytes);
}

}  // namespace waybill::connector
