#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "connector/log.h"
#include "connector/message.h"

namespace waybill::connector {

// A source, and the sink that its messages go to.
struct Flow {
  // Starts each of its lines in the log.
  std::string name;
  std::function<absl::StatusOr<std::unique_ptr<Source>>(const FlowContext&)> open_source{};
  std::function<absl::StatusOr<std::unique_ptr<Sink>>(const FlowContext&)> open_sink{};
  // If set, it is also told when the flow starts, fails and recovers.
  std::function<void(Severity, const std::string&)> on_status{};
};

// Sleeps for `duration`, or until a stop is requested.
void Pause(const std::stop_token& stop, absl::Duration duration);

// Runs a flow on a thread of its own. After any failure it pauses, and tries again.
// Destroying it waits for the batch under way.
class Worker {
 public:
  Worker(Flow flow, Log log);

  // Neither waits. RequestStop() lets the batch under way finish. Abort() also ends its waits for RabbitMQ,
  // after which that batch is sent again.
  void RequestStop() { thread_.request_stop(); }
  void Abort();

  bool finished() const { return finished_; }

 private:
  void Run(const std::stop_token& stop);
  absl::Status Open();
  absl::Status MoveUntilFailure(const std::stop_token& stop);
  absl::Status MoveBatch();
  void BackOff(const std::stop_token& stop);
  void Report(const Message& message);
  // Returns false, and logs nothing, if the same error was logged in the last minute.
  bool LogFailure(const absl::Status& error);
  void WarnOnce(const std::string& warning);
  void LogStatus(Severity severity, const std::string& text) const;

  const Flow flow_;
  const Log log_;
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<Source> source_;
  absl::Duration pause_ = absl::ZeroDuration();
  // Whether the flow's last status in the log is "running".
  bool running_ = false;
  // The errors of the last minute, each with the time at which it was logged.
  std::map<std::string, std::chrono::steady_clock::time_point> recent_errors_;
  std::set<std::string> warnings_;
  std::stop_source abort_;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace waybill::connector
