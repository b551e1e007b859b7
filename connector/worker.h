#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "connector/log.h"
#include "connector/parcel.h"

namespace waybill::connector {

// One way for messages: from one source to one sink.
struct Flow {
  // Starts each of its lines in the log.
  std::string name;
  std::function<absl::StatusOr<std::unique_ptr<Source>>()> open_source{};
  std::function<absl::StatusOr<std::unique_ptr<Sink>>(const Warn&)> open_sink{};
  // If set, it is also told when the flow starts, fails and recovers.
  std::function<void(Severity, const std::string&)> witness{};
};

// Waits, unless or until it is time to stop.
void Pause(const std::stop_token& stop, absl::Duration duration);

// Runs a flow on a thread of its own. After any failure it pauses, and opens both ends again.
// Destroying it waits for the batch under way.
class Worker {
 public:
  Worker(Flow flow, Log log);

  // Does not wait, so that many workers can end at once.
  void RequestStop() { thread_.request_stop(); }

 private:
  void Run(const std::stop_token& stop);
  absl::Status Serve(const std::stop_token& stop);
  absl::Status Move(Source& source, Sink& sink);
  void Report(const Parcel& parcel);
  // False if the log has just had the same.
  bool Complain(const absl::Status& trouble);
  void Announce(Severity severity, const std::string& text) const;

  const Flow flow_;
  const Log log_;
  absl::Duration pause_ = absl::ZeroDuration();
  // Whether the log's last word on the flow is that it runs.
  bool running_ = false;
  absl::Status last_trouble_;
  std::chrono::steady_clock::time_point last_complaint_;
  std::jthread thread_;
};

}  // namespace waybill::connector
