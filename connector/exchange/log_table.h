#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "connector/exchange/queue_settings.h"
#include "connector/tables/session.h"

namespace waybill::connector::exchange {

// A row of the table Log.
struct LogEntry {
  // An error of the queue's worker.
  static LogEntry Of(const QueueSettings& queue, std::string message, std::string details);

  std::string source = "Service";
  bool is_error = true;
  std::optional<int64_t> host_id{};
  std::optional<int64_t> queue_id{};
  std::optional<int64_t> outbound_id{};
  // A long one is cut, and then also serves as the details.
  std::string message{};
  std::string details{};
};

// "Sender_3" or "Receiver_3".
std::string WorkerName(const QueueSettings& queue);

absl::Status WriteLog(Session& session, const LogEntry& entry);

// For entries that belong to no transaction. Thread-safe.
class LogTable {
 public:
  explicit LogTable(sql::Database database) : database_(std::move(database)) {}

  // An entry that the database does not take is dropped: the process's own log has it too.
  void Write(const LogEntry& entry);

 private:
  const sql::Database database_;
  std::mutex mutex_;
  absl::StatusOr<Session> session_;
};

}  // namespace waybill::connector::exchange
