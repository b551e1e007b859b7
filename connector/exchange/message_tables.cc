#include "connector/exchange/message_tables.h"

#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "connector/exchange/log_table.h"
#include "connector/tables/pending_rows.h"

namespace waybill::connector::exchange {
namespace {

constexpr const char* kInboundColumns = "QueueId, DateReceived, Message";

// DateWritten helps to tell a row from a later one with its id.
PendingRows::Layout OutboundLayout(const Line& line) {
  return {.table = "Outbound",
          .id = "Message_Id",
          .payload = "Message",
          .others = "AppMsgId, QueueId, DateWritten",
          .pending = absl::StrCat("QueueId = ", line.queue_id, " AND DateSent IS NULL AND ErrorFlag = {no}")};
}

class Outbound final : public Source {
 public:
  Outbound(Session session, Line line)
      : session_(std::move(session)),
        line_(std::move(line)),
        pending_(session_, OutboundLayout(line_), line_.poll_interval) {}

  absl::Status Check() { return pending_.Check(); }

  absl::StatusOr<Batch> Take() override {
    if (absl::Status read = pending_.Read(); !read.ok()) return read;
    Batch batch;
    batch.reserve(pending_.rows().size());
    for (const PendingRows::Row& row : pending_.rows()) batch.push_back(ParcelOf(row));
    return batch;
  }

  absl::Status Settle(const Batch& batch) override {
    absl::Status logged;
    const auto flag = [&](int64_t id, const std::string& reason) {
      absl::Status flagged =
          session_.Execute("UPDATE Outbound SET ErrorFlag = {yes} WHERE Message_Id = ?", {id});
      if (!flagged.ok() || !logged.ok()) return flagged;
      LogEntry entry = LogEntry::Of(line_, reason, "");
      entry.outbound_id = id;
      logged = WriteLog(session_, entry);
      return logged;
    };
    absl::Status settled = pending_.Settle(batch, "DateSent = {now}", flag);
    // Again without Log, or else the batch's good rows would be sent without end. The process logs it too.
    if (!logged.ok()) settled = pending_.Settle(batch, "DateSent = {now}", flag);
    return settled;
  }

 private:
  Parcel ParcelOf(const PendingRows::Row& row) const {
    Parcel parcel{.label = absl::StrCat("row ", row.id), .id = row.others[0].value_or("")};
    absl::StatusOr<std::string> bytes = row.payload.ok() ? line_.codec.ToBytes(*row.payload) : row.payload;
    if (bytes.ok()) {
      parcel.payload = *std::move(bytes);
    } else {
      parcel.Decide(Fate::kRefused, bytes.status());
    }
    return parcel;
  }

  Session session_;
  const Line line_;
  PendingRows pending_;
};

class Inbound final : public Sink {
 public:
  Inbound(Session session, Line line, uint64_t max_bytes)
      : session_(std::move(session)), line_(std::move(line)), max_bytes_(max_bytes) {}

  absl::Status Put(Batch& batch) override {
    texts_.clear();
    for (Parcel& parcel : batch) {
      if (parcel.payload.size() <= max_bytes_) Decode(parcel);
    }
    absl::Status status =
        StoreAll(session_, batch, max_bytes_, [this](auto parcels) { return Store(parcels); });
    for (const Parcel& parcel : batch) {
      if (parcel.fate == Fate::kRefused) NoteRefusal(parcel);
    }
    return status;
  }

 private:
  // What Log does not take either goes back to the source as refused.
  void Decode(Parcel& parcel) {
    absl::StatusOr<std::string> text = line_.codec.ToText(parcel.payload);
    // A code page can triple the size. Base64 adds a third, which the limit allows for.
    if (text.ok() && text->size() <= max_bytes_ + (max_bytes_ / 2)) {
      texts_[&parcel] = *std::move(text);
      return;
    }
    const absl::Status why =
        text.ok() ? absl::InvalidArgumentError("as text it is far over database.max_message_size")
                  : text.status();
    const std::string note = absl::StrCat("not stored: ", why.message(), ". Details has it as Base64");
    const bool kept = WriteLog(session_, LogEntry::Of(line_, note, absl::Base64Escape(parcel.payload))).ok();
    parcel.Decide(kept ? Fate::kSetAside : Fate::kRefused, why);
  }

  absl::Status Store(std::span<Parcel* const> parcels) {
    std::vector<sql::Parameters> rows;
    rows.reserve(parcels.size());
    for (const Parcel* parcel : parcels) rows.push_back({line_.queue_id, texts_.at(parcel)});
    return session_.Insert(absl::StrCat("Inbound (", kInboundColumns, ")"), "(?, {now}, ?)", rows);
  }

  // The refused message carries its reason too, so nothing depends on this entry.
  void NoteRefusal(const Parcel& parcel) {
    WriteLog(session_, LogEntry::Of(line_, "not stored: it goes to the queue for refused messages",
                                    std::string(parcel.why.message())))
        .IgnoreError();
  }

  Session session_;
  const Line line_;
  const uint64_t max_bytes_;
  // For the present batch.
  std::map<const Parcel*, std::string> texts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> OpenOutbound(const DatabaseAccess& access, const Line& line) {
  absl::StatusOr<Session> session = Session::Open(access.database);
  if (!session.ok()) return session.status();
  auto outbound = std::make_unique<Outbound>(*std::move(session), line);
  if (absl::Status usable = outbound->Check(); !usable.ok()) return usable;
  return outbound;
}

absl::StatusOr<std::unique_ptr<Sink>> OpenInbound(const DatabaseAccess& access, const Line& line) {
  absl::StatusOr<Session> session = Session::Open(access.database);
  if (!session.ok()) return session.status();
  if (absl::Status usable = session->Require("Inbound", kInboundColumns); !usable.ok()) return usable;
  return std::make_unique<Inbound>(*std::move(session), line, access.max_message_bytes);
}

}  // namespace waybill::connector::exchange
