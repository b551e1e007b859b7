#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "broker/config/config.h"
#include "broker/gateways/common/gateway.h"
#include "broker/gateways/common/request_options.h"
#include "broker/gateways/http/limits.h"
#include "broker/gateways/http/message.h"
#include "broker/gateways/http/worker_pool.h"
#include "broker/gateways/metrics/metrics.h"
#include "view/json.h"

namespace waybill::http {

// The part of the server that calls under way use. They may outlive the server.
struct ServerState {
  // Counts one more request that waits, even if it fails because they are too many.
  absl::Status AddWaitingRequest();

  WorkerPool workers;
  const size_t max_waiting_requests = MaxWaitingRequests();
  std::atomic<size_t> waiting_requests = 0;
};

// One authenticated request. It is used on a worker thread, which may block.
struct RequestContext {
  // The value of a query parameter.
  std::optional<std::string> Parameter(const std::string& name) const;
  void Respond(const view::JsonObject& json) const;

  Request request;
  std::chrono::steady_clock::time_point received_at;
  // The rest of the path after the route's prefix: an address, a topic or an id.
  std::string subject;
  // What the waybill-* headers ask for.
  gateway::RequestOptions request_options;

  core::Account account;
  // A client that is logged in as the account, so that the core applies the account's rules.
  Client client;
  // The application name that the client sends as.
  std::string source;

  gateway::Gateway& gateway;
  const metrics::Metrics& metrics;
  std::shared_ptr<const config::Config> config;
  std::shared_ptr<ServerState> server;
  // The request's group in the worker pool.
  std::string worker_group;
  std::shared_ptr<ResponseWriter> writer;
};

// Returns OK if it has written the response or has arranged for that, and else the error to respond with.
using RouteHandler = std::function<absl::Status(RequestContext&)>;

// Runs `job` on a worker. If it returns an error or throws, that becomes the response.
void PostRequestJob(WorkerPool& workers, const std::string& group, std::shared_ptr<ResponseWriter> writer,
                    std::function<absl::Status()> job);
// The same on this thread.
void RunRequestJob(ResponseWriter& writer, absl::FunctionRef<absl::Status()> job);

// Goes on with `next` in another group of the worker pool. It moves from `context`.
absl::Status ContinueInGroup(RequestContext& context, const std::string& group, RouteHandler next);

// Goes on with `next`, which asks `node`. Requests to another node run in that node's own group, so that a
// silent node delays only them. kAnyNode stands for several nodes.
absl::Status ContinueForNode(RequestContext& context, const std::string& node, RouteHandler next);
inline constexpr const char* kAnyNode = "*";

// The first other node that must be asked about the message. Empty if this node knows all about it.
std::string FirstRemoteNode(const RequestContext& context, const MessageId& id);

}  // namespace waybill::http
