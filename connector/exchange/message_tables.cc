#include "connector/exchange/message_tables.h"

#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "connector/exchange/log_table.h"
#include "connector/tables/batch_writer.h"
#include "connector/tables/pending_rows.h"

namespace waybill::connector::exchange {
namespace {

constexpr const char* kInboundColumns = "QueueId, DateReceived, Message";

// DateWritten helps to tell a row from a later one with its id.
PendingRows::Layout OutboundLayout(const QueueSettings& queue) {
  return {
      .table = "Outbound",
      .id = "Message_Id",
      .payload = "Message",
      .others = "AppMsgId, QueueId, DateWritten",
      .pending = absl::StrCat("QueueId = ", queue.queue_id, " AND DateSent IS NULL AND ErrorFlag = {no}")};
}

class Outbound final : public Source {
 public:
  Outbound(Session session, QueueSettings queue)
      : session_(std::move(session)),
        queue_(std::move(queue)),
        pending_(session_, OutboundLayout(queue_), queue_.poll_interval) {}

  absl::Status Check() { return pending_.Check(); }

  absl::StatusOr<Batch> Take() override {
    if (absl::Status read = pending_.Read(); !read.ok()) return read;
    Batch batch;
    batch.reserve(pending_.rows().size());
    for (const PendingRows::Row& row : pending_.rows()) batch.push_back(MessageOf(row));
    return batch;
  }

  absl::Status Settle(const Batch& batch) override {
    absl::Status logged;
    const auto flag = [&](int64_t id, const std::string& reason) {
      absl::Status flagged =
          session_.Execute("UPDATE Outbound SET ErrorFlag = {yes} WHERE Message_Id = ?", {id});
      if (!flagged.ok() || !logged.ok()) return flagged;
      LogEntry entry = LogEntry::Of(queue_, reason, "");
      entry.outbound_id = id;
      logged = WriteLog(session_, entry);
      return logged;
    };
    absl::Status settled = pending_.Settle(batch, "DateSent = {now}", flag);
    // If Log takes no entry, settle without it, or else the good rows would be sent without end. The
    // process's own log has the reason too.
    if (!logged.ok()) settled = pending_.Settle(batch, "DateSent = {now}", flag);
    return settled;
  }

 private:
  Message MessageOf(const PendingRows::Row& row) const {
    Message message{.label = absl::StrCat("row ", row.id), .id = row.others[0].value_or("")};
    absl::StatusOr<std::string> bytes = row.payload.ok() ? queue_.codec.ToBytes(*row.payload) : row.payload;
    if (bytes.ok()) {
      message.payload = *std::move(bytes);
    } else {
      message.SetDisposition(Disposition::kRefused, bytes.status());
    }
    return message;
  }

  Session session_;
  const QueueSettings queue_;
  PendingRows pending_;
};

class Inbound final : public Sink {
 public:
  Inbound(Session session, QueueSettings queue, uint64_t max_bytes)
      : session_(std::move(session)), queue_(std::move(queue)), max_bytes_(max_bytes) {}

  absl::Status Put(Batch& batch) override {
    texts_.clear();
    for (Message& message : batch) {
      if (message.payload.size() > max_bytes_) continue;
      if (absl::Status decoded = Decode(message); !decoded.ok()) return decoded;
    }
    absl::Status status = WriteBatch(session_, {"Inbound", kInboundColumns, max_bytes_}, batch,
                                     [this](auto messages) { return Store(messages); });
    for (const Message& message : batch) {
      if (message.disposition == Disposition::kRefused) LogRefusal(message);
    }
    return status;
  }

 private:
  // A message that is not text goes to Log. If Log does not take it either, it is refused.
  absl::Status Decode(Message& message) {
    absl::StatusOr<std::string> text = queue_.codec.ToText(message.payload);
    // A code page can triple the size. Base64 adds a third, which the limit allows for.
    if (text.ok() && text->size() <= max_bytes_ + (max_bytes_ / 2)) {
      texts_[&message] = *std::move(text);
      return absl::OkStatus();
    }
    const absl::Status reason =
        text.ok() ? absl::InvalidArgumentError("as text it is far over database.max_message_size")
                  : text.status();
    const std::string note = absl::StrCat("not stored: ", reason.message(), ". Details has it as Base64");
    const LogEntry entry = LogEntry::Of(queue_, note, absl::Base64Escape(message.payload));
    absl::Status logged = session_.TransactDurably([&] { return WriteLog(session_, entry); });
    if (absl::IsUnavailable(logged)) return logged;
    message.SetDisposition(logged.ok() ? Disposition::kSetAside : Disposition::kRefused, reason);
    return absl::OkStatus();
  }

  absl::Status Store(std::span<Message* const> messages) {
    std::vector<sql::Parameters> rows;
    rows.reserve(messages.size());
    for (const Message* message : messages) rows.push_back({queue_.queue_id, texts_.at(message)});
    return session_.Insert(absl::StrCat("Inbound (", kInboundColumns, ")"), "(?, {now}, ?)", rows);
  }

  // The refused message carries its reason too, so nothing depends on this entry.
  void LogRefusal(const Message& message) {
    WriteLog(session_, LogEntry::Of(queue_, "not stored: it goes to the queue for refused messages",
                                    std::string(message.reason.message())))
        .IgnoreError();
  }

  Session session_;
  const QueueSettings queue_;
  const uint64_t max_bytes_;
  // For the present batch.
  std::map<const Message*, std::string> texts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Source>> OpenOutbound(const DatabaseAccess& access,
                                                     const QueueSettings& queue) {
  absl::StatusOr<Session> session = Session::Open(access.database);
  if (!session.ok()) return session.status();
  auto outbound = std::make_unique<Outbound>(*std::move(session), queue);
  if (absl::Status usable = outbound->Check(); !usable.ok()) return usable;
  return outbound;
}

absl::StatusOr<std::unique_ptr<Sink>> OpenInbound(const DatabaseAccess& access, const QueueSettings& queue,
                                                  const FlowContext& context) {
  absl::StatusOr<Session> session = Session::Open(access.database);
  if (!session.ok()) return session.status();
  absl::Status usable = session->Require("Inbound", kInboundColumns);
  if (usable.ok()) usable = session->WarnOfDurability("Inbound", context);
  if (!usable.ok()) return usable;
  return std::make_unique<Inbound>(*std::move(session), queue, access.max_message_bytes);
}

}  // namespace waybill::connector::exchange
