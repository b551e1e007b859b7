#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "broker/gateways/endpoints/courier.h"
#include "broker/gateways/endpoints/endpoints.h"
#include "rpc/client/clock.h"

namespace waybill::internal {
class Job;
}  // namespace waybill::internal

namespace waybill::endpoints {

// Stands for one endpoint, as an instance of its application. While the endpoint cannot be reached it is
// withdrawn, so the broker treats it as any instance that is not running. Thread-safe.
class Instance {
 public:
  struct Settings {
    std::string application;
    std::string url;
    admin::EndpointOptions options;
  };
  using Clock = internal::Clock;

  Instance(server::Broker& broker, Settings settings, Endpoints::Log log);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  // Waits until it has retired.
  ~Instance();

  // Waits until it is known whether the endpoint can be reached.
  void AwaitFirstProbe(Clock::time_point deadline);
  // Takes no more work, and gives up what is still under way at the deadline. It does not wait.
  void Retire(Clock::time_point deadline);
  bool has_retired() const;

 private:
  // On its own thread.
  void Run();
  absl::Status Open();
  absl::Status Join();
  void Register(absl::StatusOr<wire::Schema> schema);
  void AwaitDoubt();
  void Leave();

  // On the client's workers.
  void Handle(internal::Job& job);
  absl::Duration TimeoutOf(internal::Job& job) const;

  // Logs a change in whether the endpoint can be reached.
  void Note(const absl::Status& reached);
  void Log(core::Severity severity, const std::string& news) const;
  std::optional<Clock::time_point> retire_by() const;

  server::Broker& broker_;
  const Settings settings_;
  const Endpoints::Log log_;
  std::unique_ptr<Courier> courier_;
  // From the first time that the endpoint is reached.
  std::optional<Client> client_;
  std::string schema_complaint_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<bool> reachable_;
  // A delivery has failed to reach it since the last probe began.
  bool in_doubt_ = false;
  std::optional<Clock::time_point> retire_by_;
  bool has_retired_ = false;

  std::thread thread_;
};

}  // namespace waybill::endpoints
