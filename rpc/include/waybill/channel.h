#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "waybill/address.h"
#include "waybill/call.h"
#include "waybill/client.h"
#include "waybill/method.h"
#include "waybill/stream.h"

namespace waybill {

struct ProxyOptions {
  // Overrides each method's rule; a call's own options override this.
  std::optional<Delivery> delivery{};
  // In place of ClientOptions::timeout.
  std::optional<absl::Duration> timeout{};
};

// Typed calls to one address: all that a generated proxy does. Thread-safe and cheap to copy.
class Channel {
 public:
  // For mocks: every call fails with FAILED_PRECONDITION.
  Channel() = default;
  Channel(Client client, Address to, const ProxyOptions& options = {})
      : client_(std::move(client)), to_(std::move(to)), options_(options) {}

  // Waits until the call is done.
  template <typename Request, typename Response>
  ResultOf<Response> Call(const Method<Request, Response>& rpc, const Request& request,
                          const CallOptions& options = {}) const {
    return internal::Decode<Response>(Finish(Begin(Describe(rpc, request), options, /*await=*/true)));
  }

  // Waits only until the broker has accepted the call, and keeps its result for Client::Attach().
  // A method that is direct by its own rule goes as persistent here.
  template <typename Request, typename Response>
  absl::StatusOr<MessageId> Post(const Method<Request, Response>& rpc, const Request& request,
                                 const CallOptions& options = {}) const {
    return Accept(Describe(rpc, request), options);
  }

  // Does not wait.
  template <typename Request, typename Response>
  waybill::Call<Response> Start(const Method<Request, Response>& rpc, const Request& request,
                                const CallOptions& options = {}) const {
    return waybill::Call<Response>(
        internal::UntypedCall(Begin(Describe(rpc, request), options, /*await=*/true)));
  }

  // As Post() above: the call is persistent, and its replies are stored for a reader.
  template <typename Request, typename Response>
  absl::StatusOr<MessageId> Post(const StreamMethod<Request, Response, Streaming::kServer>& rpc,
                                 const Request& request, const CallOptions& options = {}) const {
    return PostForReplies(Describe(rpc, request), options);
  }

  // These start a streaming call. Only a persistent one waits, until the broker has accepted it.
  template <typename Request, typename Response>
  ReplyStream<Response> Open(const StreamMethod<Request, Response, Streaming::kServer>& rpc,
                             const Request& request, const CallOptions& options = {}) const {
    return ReplyStream<Response>(OpenReplies(Describe(rpc, request), options));
  }
  template <typename Request, typename Response>
  RequestStream<Request, Response> Open(const StreamMethod<Request, Response, Streaming::kClient>& rpc,
                                        const CallOptions& options = {}) const {
    return RequestStream<Request, Response>(OpenDirect({.method = rpc.name}, Streaming::kClient, options));
  }
  template <typename Request, typename Response>
  TwoWayStream<Request, Response> Open(const StreamMethod<Request, Response, Streaming::kTwoWay>& rpc,
                                       const CallOptions& options = {}) const {
    return TwoWayStream<Request, Response>(OpenDirect({.method = rpc.name}, Streaming::kTwoWay, options));
  }

 private:
  struct TypedCall {
    std::string_view method;
    const google::protobuf::MessageLite& request;
    std::string key;
    Delivery delivery;
    bool one_way;
    std::string tenant;
  };

  // `Rpc` is a Method or a StreamMethod.
  template <typename Rpc>
  static TypedCall Describe(const Rpc& rpc, const typename Rpc::Request& request) {
    return {rpc.name,
            request,
            rpc.key_of == nullptr ? std::string() : rpc.key_of(request),
            rpc.delivery,
            std::is_same_v<typename Rpc::Response, google::protobuf::Empty>,
            rpc.tenant_of == nullptr ? std::string() : rpc.tenant_of(request)};
  }

  std::shared_ptr<internal::CallState> Begin(TypedCall call, const CallOptions& options, bool await) const;
  internal::RawResult Finish(const std::shared_ptr<internal::CallState>& call) const;
  absl::StatusOr<MessageId> Accept(TypedCall call, const CallOptions& options) const;
  absl::StatusOr<MessageId> PostForReplies(TypedCall call, const CallOptions& options) const;
  std::shared_ptr<internal::CallerStream> OpenReplies(TypedCall call, const CallOptions& options) const;
  std::shared_ptr<internal::CallerStream> OpenDirect(RawCall call, Streaming streaming,
                                                     const CallOptions& options) const;

  std::optional<Client> client_;
  Address to_;
  ProxyOptions options_;
};

}  // namespace waybill
