#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/gateways/endpoints/event_loop.h"
#include "broker/gateways/endpoints/stream_link.h"
#include "waybill/wire.pb.h"

namespace waybill::endpoints {

class GrpcCallRunner;
class HttpClient;

inline constexpr absl::Duration kConnectTimeout = absl::Seconds(5);
// The service of endpoint.proto.
inline constexpr const char* kAtomicService = "waybill.endpoint.AtomicHandler";

// One attempt at delivering one message.
struct Attempt {
  wire::Message message{};
  // Set for a streaming call, which only a gRPC server gets. Its timeout may be infinite.
  std::shared_ptr<StreamLink> stream{};
  // Counts from 1.
  int number = 1;
  absl::Duration timeout{};
  size_t max_reply_bytes = 0;
  // The state of the message's key, and the broker's limit on payloads.
  wire::State state{};
  uint64_t max_message_bytes = 0;

  // A Converter sets these. The first two replace what follows from the message.
  std::string content_type{};
  std::string grpc_method{};
  // The answer is read even if the sender wants no reply.
  bool needs_answer = false;
};

// What a probe has learned about an endpoint that can be reached.
struct ProbeResult {
  std::optional<wire::Schema> schema{};
  // Something that the operator should put right, or empty.
  std::string warning{};
  // Not OK if reflection gave no answer, so that it is unknown whether there is a schema.
  absl::Status unanswered{};
};

using ProbeCallback = std::function<void(absl::StatusOr<ProbeResult>)>;
using OutcomeCallback = std::function<void(wire::Outcome)>;

// Speaks one endpoint's protocol. Callbacks run later, and never after the client is destroyed.
class EndpointClient {
 public:
  virtual ~EndpointClient() = default;

  // Opens a new connection to find out whether the endpoint can be reached. It delivers nothing.
  virtual void Probe(ProbeCallback done) = 0;
  // The verdict is UNREACHED only if no byte of the request has left.
  virtual Cancel Deliver(Attempt attempt, OutcomeCallback done) = 0;
};

// For both, `url` has passed wire::CheckEndpoint() and `options` has its defaults filled in.
// `request_probe` is called when the result of the last probe may no longer hold.
std::unique_ptr<EndpointClient> NewGrpcClient(EventLoop& loop, GrpcCallRunner& runner, const std::string& url,
                                              const admin::EndpointOptions& options,
                                              std::function<void()> request_probe);
std::unique_ptr<EndpointClient> NewWebhookClient(EventLoop& loop, HttpClient& http, const std::string& url,
                                                 const admin::EndpointOptions& options);

}  // namespace waybill::endpoints
