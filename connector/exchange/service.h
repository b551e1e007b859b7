#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>

#include "connector/exchange/log_table.h"
#include "connector/exchange/queue_settings.h"
#include "connector/tables/access.h"
#include "connector/worker.h"

namespace waybill::connector::exchange {

// Does the work of AMQP_Exchange: keeps a worker running for each row of Queues, and follows changes to the
// settings. Destroying it waits for the batches under way.
class Service {
 public:
  Service(DatabaseAccess access, Settings settings, Log log);

 private:
  struct QueueWorker {
    absl::StatusOr<QueueSettings> queue;
    // Null for an invalid row.
    std::unique_ptr<Worker> worker{};
    // Set once the row has changed or gone, and the worker has been asked to stop.
    std::optional<std::chrono::steady_clock::time_point> stopping_since{};
  };

  void Run(const std::stop_token& stop);
  absl::Status Reload();
  void StopOutdated(const QueuesById& queues);
  void StartMissing(const QueuesById& queues);
  bool IsAnyStopping() const;
  Flow FlowOf(const QueueSettings& queue);
  void LogStatus(Severity severity, const std::string& text, std::optional<int64_t> queue_id = std::nullopt);

  const DatabaseAccess access_;
  const Settings settings_;
  const Log log_;
  LogTable log_table_;
  // For reading the settings.
  absl::StatusOr<Session> session_;
  // By Queue_Id.
  std::map<int64_t, QueueWorker> workers_;
  std::jthread thread_;
};

}  // namespace waybill::connector::exchange
