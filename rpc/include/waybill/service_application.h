#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "waybill/client.h"
#include "waybill/client_options.h"
#include "waybill/method.h"
#include "waybill/service.h"

namespace waybill {

namespace internal {

class Host;

class EventHandlers final : public Service {
 public:
  using Service::Serve;
};

}  // namespace internal

// One instance of an application: hosts services and runs their handlers. Instances with the same name
// share the application's work. Set it up, start it and stop it from one thread.
class ServiceApplication {
 public:
  explicit ServiceApplication(std::string name, ClientOptions options = {});
  ServiceApplication(const ServiceApplication&) = delete;
  ServiceApplication& operator=(const ServiceApplication&) = delete;
  // Shuts down, if need be.
  ~ServiceApplication();

  // `service` must outlive the application. Its methods are called from `concurrency` threads.
  ServiceApplication& Add(Service& service);

  // Has `handler` called with each typed event of this type that reaches the application. It returns a
  // status, as a method's handler does. One handler for each type.
  template <typename Event>
  ServiceApplication& OnEvent(std::function<absl::Status(Context&, const Event&)> handler) {
    events_.Serve(EventOf<Event>(),
                  [handler = std::move(handler)](Context& context, const Event& event,
                                                 Responder<google::protobuf::Empty> responder) {
                    responder.Finish(handler(context, event));
                  });
    return *this;
  }

  // Subscribes to the events of this type whose topics match, as in Client::Subscribe(). It holds from the
  // first start, also while no instance runs. It ends once only instances that do not declare it have run for
  // the application's `deploy_grace`.
  template <typename Event>
  ServiceApplication& Subscribe(std::string pattern) {
    subscriptions_.emplace_back(std::move(pattern), EventOf<Event>().name);
    return *this;
  }
  template <typename Event>
  ServiceApplication& Subscribe(std::string pattern,
                                std::function<absl::Status(Context&, const Event&)> handler) {
    return Subscribe<Event>(std::move(pattern)).template OnEvent<Event>(std::move(handler));
  }

  // Gives one method a retry policy of its own.
  template <typename Request, typename Response>
  ServiceApplication& Retry(const Method<Request, Response>& rpc, const RetryPolicy& policy) {
    method_retries_[std::string(rpc.name)] = policy;
    return *this;
  }

  // The body of main(): serves until SIGTERM or SIGINT, then shuts down, and returns the exit code.
  // Waits for a broker that is not there yet. Takes --broker ADDR, --concurrency N, --grace DURATION
  // and --help.
  int Run(int argc, char** argv);

  // Connects and registers the services. Once it returns OK, direct calls reach them.
  absl::Status Start();

  // Takes no more work, gives back what has not started, and waits up to `grace` for the rest. Then it
  // cancels the contexts of handlers that still run, and waits for those to return.
  absl::Status Shutdown(absl::Duration grace = absl::Seconds(30));

  // For handlers that call other services. Only for use once Start() or Run() has connected, as every
  // handler may assume.
  const Client& client() const;

 private:
  friend class TransactionalRouter;
  using Serve = std::function<absl::Status(internal::Host&)>;

  // Checks all that can be checked without a broker.
  absl::StatusOr<Serve> Prepare();

  std::string name_;
  ClientOptions options_;
  std::vector<Service*> services_;
  std::map<std::string, RetryPolicy> method_retries_;
  std::unique_ptr<Service> ping_;
  internal::EventHandlers events_;
  // Patterns, each with its events' method.
  std::vector<std::pair<std::string, std::string>> subscriptions_;
  // Set by a TransactionalRouter, which hosts no services.
  Serve router_serve_;
  std::optional<Client> client_;
};

}  // namespace waybill
