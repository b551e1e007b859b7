#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <thread>

#include "connector/exchange/lines.h"
#include "connector/exchange/log_table.h"
#include "connector/tables/access.h"
#include "connector/worker.h"

namespace waybill::connector::exchange {

// Does the work of AMQP_Exchange: keeps a worker running for each row of Queues, and follows changes to the
// settings. Destroying it waits for the batches under way.
class Service {
 public:
  Service(DatabaseAccess access, Settings settings, Log log);

 private:
  struct Post {
    absl::StatusOr<Line> line;
    // Null for a row that makes no sense.
    std::unique_ptr<Worker> worker{};
  };

  void Run(const std::stop_token& stop);
  absl::Status Reload();
  void Apply(const Lines& lines);
  Flow FlowOf(const Line& line);
  void Announce(Severity severity, const std::string& text, std::optional<int64_t> queue_id = std::nullopt);

  const DatabaseAccess access_;
  const Settings settings_;
  const Log log_;
  LogTable log_table_;
  // For reading the settings.
  absl::StatusOr<Session> session_;
  // By Queue_Id.
  std::map<int64_t, Post> posts_;
  std::jthread thread_;
};

}  // namespace waybill::connector::exchange
