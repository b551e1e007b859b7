#include "connector/tables/outbox.h"

#include <chrono>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "connector/tables/pending_rows.h"
#include "connector/tables/text.h"

namespace waybill::connector {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kPending = "sent_at IS NULL AND error IS NULL";
constexpr const char* kOutboxColumns = "destination, method, message_key, idempotency_key, is_base64";
enum OutboxColumn : uint8_t { kDestination, kMethod, kKey, kIdempotencyKey, kIsBase64 };

// How long a destination that takes nothing is passed over, so that its rows hold up no others.
constexpr std::chrono::milliseconds kSkipTime{250};
constexpr size_t kMaxSkipped = 1000;

std::string Trimmed(const sql::Cell& cell) {
  return std::string(absl::StripAsciiWhitespace(cell.value_or("")));
}

Message MessageOf(const PendingRows::Row& row) {
  Message message{.label = absl::StrCat("row ", row.id),
                  .idempotency_key = row.others[kIdempotencyKey].value_or(""),
                  .destination = Trimmed(row.others[kDestination]),
                  .method = Trimmed(row.others[kMethod]),
                  .key = row.others[kKey].value_or("")};
  absl::StatusOr<std::string> payload = row.payload;
  if (payload.ok() && row.others[kIsBase64].value_or("0") != "0") payload = FromBase64(*payload);
  if (message.idempotency_key.empty())
    payload = absl::InvalidArgumentError("idempotency_key is empty; leave it to its default");
  if (payload.ok()) {
    message.payload = *std::move(payload);
  } else {
    message.SetDisposition(Disposition::kRefused, payload.status());
  }
  return message;
}

class Outbox final : public Source {
 public:
  Outbox(Session session, const OutboxSettings& settings)
      : session_(std::move(session)),
        table_(settings.table),
        pending_(session_,
                 {.table = table_,
                  .id = "id",
                  .payload = "payload",
                  .others = kOutboxColumns,
                  .pending = kPending},
                 settings.poll_interval) {}

  absl::Status Check() { return pending_.Check(); }

  absl::StatusOr<Batch> Take() override {
    // A newly skipped destination extends the time for all. Otherwise slow batches for two full destinations
    // could take turns without end.
    if (std::exchange(skipped_grew_, false)) {
      skip_until_ = Clock::now() + kSkipTime;
    } else if (Clock::now() >= skip_until_) {
      skipped_.clear();
    }
    sql::Parameters names;
    names.reserve(skipped_.size());
    for (const std::string& name : skipped_) names.emplace_back(std::string_view(name));
    absl::Status read =
        names.empty()
            ? pending_.Read()
            : pending_.Read(absl::StrCat("destination NOT IN (", Repeated("?", names.size()), ")"), names);
    if (!read.ok()) return read;
    Batch batch;
    batch.reserve(pending_.rows().size());
    for (const PendingRows::Row& row : pending_.rows()) batch.push_back(MessageOf(row));
    return batch;
  }

  absl::Status Settle(const Batch& batch) override {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (batch[i].disposition != Disposition::kDeferred || skipped_.size() == kMaxSkipped) continue;
      skipped_grew_ |= skipped_.insert(pending_.rows()[i].others[kDestination].value_or("")).second;
    }
    return pending_.Settle(batch, "sent_at = {now}", [this](int64_t id, const std::string& reason) {
      return session_.Execute(absl::StrCat("UPDATE ", table_, " SET error = ? WHERE id = ?"), {reason, id});
    });
  }

  bool SkipsDeferred() const override { return true; }

 private:
  Session session_;
  const std::string table_;
  PendingRows pending_;
  std::set<std::string> skipped_;
  bool skipped_grew_ = false;
  Clock::time_point skip_until_;
};

}  // namespace

// A row's id is no idempotency key: a table that is made anew would repeat it, and the broker would drop the
// row.
Session::Table OutboxTable(const OutboxSettings& settings) {
  return {.name = settings.table,
          .columns =
              "id {serial}, destination {short_text} NOT NULL, method {text}, message_key {text}, "
              "payload {text} NOT NULL, is_base64 {flag} NOT NULL DEFAULT {no}, "
              "idempotency_key {short_text} NOT NULL DEFAULT {random}, "
              "sent_at {time}, error {text}",
          .index = "id",
          .unless_set = "sent_at"};
}

absl::StatusOr<std::unique_ptr<Source>> OpenOutbox(const DatabaseAccess& access,
                                                   const OutboxSettings& settings) {
  absl::StatusOr<Session> session = Session::Open(access.database);
  if (!session.ok()) return session.status();
  auto outbox = std::make_unique<Outbox>(*std::move(session), settings);
  if (absl::Status usable = outbox->Check(); !usable.ok()) return usable;
  return outbox;
}

}  // namespace waybill::connector
