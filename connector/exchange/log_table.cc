#include "connector/exchange/log_table.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "connector/tables/text.h"
#include "view/text.h"

namespace waybill::connector::exchange {
namespace {

// In a table that another tool has made, Message may be a short column.
constexpr size_t kMaxMessageCharacters = 200;

sql::Parameter OrNull(std::optional<int64_t> id) { return id ? sql::Parameter(*id) : sql::Null(); }

}  // namespace

LogEntry LogEntry::Of(const QueueSettings& queue, std::string message, std::string details) {
  return {.source = WorkerName(queue),
          .host_id = queue.host_id,
          .queue_id = queue.queue_id,
          .message = std::move(message),
          .details = std::move(details)};
}

std::string WorkerName(const QueueSettings& queue) {
  return absl::StrCat(queue.outbound ? "Sender_" : "Receiver_", queue.queue_id);
}

absl::Status WriteLog(Session& session, const LogEntry& entry) {
  const std::string message = view::Printable(entry.message, kMaxMessageCharacters);
  const std::string details =
      AsText(entry.details.empty() && message != entry.message ? entry.message : entry.details);
  return session.Execute(
      absl::StrCat(
          "INSERT INTO Log (Timestamp, IsError, Source, HostId, QueueId, Outbound_Id, Message, Details) "
          "VALUES ({now}, ",
          entry.is_error ? "{yes}" : "{no}", ", ?, ?, ?, ?, ?, ?)"),
      {entry.source, OrNull(entry.host_id), OrNull(entry.queue_id), OrNull(entry.outbound_id), message,
       details.empty() ? sql::Parameter() : sql::Parameter(details)});
}

void LogTable::Write(const LogEntry& entry) {
  const std::scoped_lock lock(mutex_);
  if (session_.ok() && !absl::IsUnavailable(WriteLog(*session_, entry))) return;
  session_ = Session::Open(database_);
  if (session_.ok()) WriteLog(*session_, entry).IgnoreError();
}

}  // namespace waybill::connector::exchange
