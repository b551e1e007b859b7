#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "waybill/context.h"
#include "waybill/method.h"
#include "waybill/responder.h"

namespace waybill {

// The most that a bulk handler gets in one call.
struct BulkLimits {
  size_t max_messages = 250;
  size_t max_bytes = size_t{1} << 20;
};

class Service;

namespace internal {

struct WorkflowDefinition;

using Requests = std::vector<std::unique_ptr<google::protobuf::Message>>;

struct MethodHandler {
  std::string_view name;
  const google::protobuf::Message* prototype = nullptr;
  // Zero messages for a handler that takes one request.
  BulkLimits bulk{.max_messages = 0, .max_bytes = 0};
  std::function<void(Context&, Requests&, Obligation)> run;
};

struct ServiceTable {
  // Empty for handlers that belong to no service.
  std::string name;
  std::string version;
  // By method; the service's own has an empty name.
  std::vector<std::pair<std::string, std::string>> comments;
  std::vector<MethodHandler> methods;
  std::vector<std::shared_ptr<const WorkflowDefinition>> workflows;
};

const ServiceTable& TableOf(const Service& hosted);

// What a skeleton's method returns unless it is overridden.
absl::Status NotImplemented(std::string_view rpc);

}  // namespace internal

// The base of every generated skeleton. It has no virtual method but its destructor, so that an rpc may
// have any name.
class Service {
 public:
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

 protected:
  // `name` is "pkg.Service", whose descriptor must be linked into the program.
  Service(std::string_view name, std::string_view version);
  Service() = default;

  // Gives the broker a method's comment, or with an empty name the service's: descriptors in C++ have none.
  void Document(std::string_view rpc, std::string_view comment) {
    table_.comments.emplace_back(rpc, comment);
  }

  // `handler` is called as handler(Context&, const Request&, Responder<Response>).
  template <typename Request, typename Response, typename Handler>
  void Serve(const Method<Request, Response>& rpc, Handler handler) {
    table_.methods.push_back(
        {.name = rpc.name,
         .prototype = &Request::default_instance(),
         .run = [handler = std::move(handler)](Context& context, internal::Requests& requests,
                                               internal::Obligation reply) {
           handler(context, static_cast<const Request&>(*requests.front()),
                   Responder<Response>(std::move(reply)));
         }});
  }

  // `handler` is called as handler(Context&, const std::vector<Request>&) and returns a status.
  template <typename Request, typename Handler>
  void ServeBulk(const Method<Request, google::protobuf::Empty>& rpc, BulkLimits limits, Handler handler) {
    table_.methods.push_back(
        {.name = rpc.name,
         .prototype = &Request::default_instance(),
         .bulk = limits,
         .run = [handler](Context& context, internal::Requests& requests, internal::Obligation reply) {
           std::vector<Request> batch;
           batch.reserve(requests.size());
           for (const auto& request : requests) batch.push_back(std::move(static_cast<Request&>(*request)));
           Responder<google::protobuf::Empty>(std::move(reply)).Finish(handler(context, batch));
         }});
  }

  void ServeWorkflow(std::shared_ptr<const internal::WorkflowDefinition> definition) {
    table_.workflows.push_back(std::move(definition));
  }

 private:
  friend class ServiceApplication;
  friend const internal::ServiceTable& internal::TableOf(const Service& hosted);
  internal::ServiceTable table_;
};

}  // namespace waybill
