#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "broker/gateways/endpoints/converter.h"
#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/endpoints/endpoints.h"
#include "broker/gateways/endpoints/instance.h"
#include "broker/gateways/endpoints/pacer.h"
#include "broker/gateways/endpoints/problem_reporter.h"

namespace waybill::endpoints {

// What all endpoints share.
struct EndpointEnv {
  server::Broker& broker;
  EventLoop& loop;
  HttpClient& http;
  GrpcCallRunner& grpc;
  // Starts the probes. A thousand TLS handshakes at once would all time out, and hold up deliveries.
  Pacer& probes;
  ProblemReporter& problems;
  TypeFinder& types;
  Endpoints::Log log;
};

// One gRPC server or webhook of an application. While probes reach it, it is an instance of the application.
// Otherwise it is withdrawn, so the broker treats it like any instance that is not running.
class Endpoint {
 public:
  struct Settings {
    std::string application;
    std::string url;
    admin::EndpointOptions options;
  };

  // `on_first_probe` is called once, when it is first known whether the endpoint is up.
  Endpoint(const EndpointEnv& env, Settings settings, std::function<void()> on_first_probe);

  // Takes no more messages, and calls `on_stopped` later, when the requests under way have ended.
  void Stop(std::function<void()> on_stopped);
  // After Stop(), cancels the requests under way.
  void CancelRequests();

 private:
  std::unique_ptr<EndpointClient> NewClient();

  // Probes after a pause, which grows while probes follow one another.
  void RequestProbe();
  void QueueProbe();
  void Probe();
  void OnProbed(absl::StatusOr<ProbeResult> result);
  bool RefusesIncompatibleSchemas() const;
  void Offer(ProbeResult result);
  void EndProbe(const absl::Status& status);
  void OnInstanceClosed(const absl::Status& why);

  Cancel Deliver(wire::Delivery delivery, std::shared_ptr<StreamLink> stream, OutcomeCallback done);
  void OnUnreached(const absl::Status& why, bool is_direct);

  // These log only a change.
  void LogState(const absl::Status& state);
  void LogWarning(const std::string& warning);
  void Log(core::Severity severity, const std::string& text) const;

  bool is_stopping() const { return on_stopped_ != nullptr; }

  const EndpointEnv& env_;
  const Settings settings_;
  std::function<void()> on_first_probe_;
  std::function<void()> on_stopped_;
  const std::unique_ptr<EndpointClient> client_;
  // Null if the endpoint takes messages as they are.
  const std::unique_ptr<Converter> converter_;
  // Null until the endpoint is first reached, and after the broker has closed the connection.
  std::unique_ptr<Instance> instance_;
  // Of the schema that it last offered.
  size_t schema_hash_ = 0;
  // Whether the last probe that reached it found a schema.
  bool had_schema_ = false;

  // From when a probe is queued until it fails or the broker answers its offer.
  bool is_probing_ = false;
  bool is_awaiting_answer_ = false;
  bool probe_again_ = false;
  absl::Duration probe_pause_;
  Clock::time_point last_probe_ended_;
  Timer probe_timer_;

  std::optional<bool> logged_up_;
  std::string logged_warning_;
  Lifetime lifetime_;
};

}  // namespace waybill::endpoints
