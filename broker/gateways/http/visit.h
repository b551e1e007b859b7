#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "broker/config/config.h"
#include "broker/gateways/common/gateway.h"
#include "broker/gateways/common/terms.h"
#include "broker/gateways/http/exchange.h"
#include "broker/gateways/metrics/metrics.h"
#include "view/json.h"

namespace waybill::http {

class Workers;

// What a call that is under way needs of the server, which it may outlive.
struct Waits {
  std::shared_ptr<Workers> workers;
  std::atomic<size_t> count = 0;
};

// One request that has passed the checks at the door, on a thread that may block.
struct Visit {
  void Respond(const view::JsonObject& json) const;

  Request request;
  // What follows the route's own part of the path, and the value of the route's query parameter.
  std::string subject;
  std::optional<std::string> parameter;
  gateway::Terms terms;

  core::Account account;
  // The account's own, so that the core holds the request to the account's rules.
  Client client;
  // The application that the client goes by.
  std::string source;

  gateway::Gateway& gateway;
  const metrics::Metrics& metrics;
  std::shared_ptr<const config::Config> config;
  std::shared_ptr<Waits> waits;
  std::shared_ptr<Exchange> exchange;
};

// The routes. Each either sees to a response, now or later, or gives the error to answer with.

// calls.cc
absl::Status CallMethod(Visit& visit);
absl::Status SendRaw(Visit& visit);
absl::Status PublishEvent(Visit& visit);
absl::Status AwaitResult(Visit& visit);

// tasks.cc
absl::Status EnqueueTask(Visit& visit);
absl::Status RetryTasks(Visit& visit);

// administration.cc
absl::Status Administer(Visit& visit);
absl::Status ShowStatus(Visit& visit);
absl::Status ShowMetrics(Visit& visit);
absl::Status ShowJourney(Visit& visit);
absl::Status ShowAccount(Visit& visit);

// services.cc
absl::Status ListServices(Visit& visit);

// openapi.cc
absl::Status DescribeApi(Visit& visit);

}  // namespace waybill::http
