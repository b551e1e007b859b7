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
#include "waybill/stream.h"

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
  std::function<void(Context&, Requests&, Obligation)> run{};
  // A streaming method has `run_stream` in place of `run`. It gets a request only if the caller does not
  // stream.
  Streaming streaming = Streaming::kNone;
  std::function<RawResult(Context&, Requests&, HandlerStream&)> run_stream{};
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

  // `handler` is called as handler(Context&, const Request&, StreamWriter<Response>&) and returns a status.
  template <typename Request, typename Response, typename Handler>
  void ServeStream(const StreamMethod<Request, Response, Streaming::kServer>& rpc, Handler handler) {
    AddStream(rpc, [handler](Context& context, internal::Requests& requests,
                             internal::HandlerStream& stream) {
      StreamWriter<Response> writer(stream);
      return internal::EncodeResult(handler(context, static_cast<const Request&>(*requests.front()), writer));
    });
  }

  // `handler` is called as handler(Context&, StreamReader<Request>&) and returns a ResultOf<Response>.
  template <typename Request, typename Response, typename Handler>
  void ServeStream(const StreamMethod<Request, Response, Streaming::kClient>& rpc, Handler handler) {
    AddStream(rpc, [handler](Context& context, internal::Requests&, internal::HandlerStream& stream) {
      StreamReader<Request> reader(stream);
      return internal::EncodeResult(handler(context, reader));
    });
  }

  // `handler` is called as handler(Context&, StreamReader<Request>&, StreamWriter<Response>&) and returns a
  // status.
  template <typename Request, typename Response, typename Handler>
  void ServeStream(const StreamMethod<Request, Response, Streaming::kTwoWay>& rpc, Handler handler) {
    AddStream(rpc, [handler](Context& context, internal::Requests&, internal::HandlerStream& stream) {
      StreamReader<Request> reader(stream);
      StreamWriter<Response> writer(stream);
      return internal::EncodeResult(handler(context, reader, writer));
    });
  }

 private:
  friend class ServiceApplication;
  friend const internal::ServiceTable& internal::TableOf(const Service& hosted);

  template <typename Request, typename Response, Streaming kStreaming, typename Run>
  void AddStream(const StreamMethod<Request, Response, kStreaming>& rpc, Run run) {
    table_.methods.push_back({.name = rpc.name,
                              .prototype = &Request::default_instance(),
                              .streaming = kStreaming,
                              .run_stream = std::move(run)});
  }

  internal::ServiceTable table_;
};

}  // namespace waybill
