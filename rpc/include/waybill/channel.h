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

 private:
  struct TypedCall {
    std::string_view method;
    const google::protobuf::MessageLite& request;
    std::string key;
    Delivery delivery;
    bool one_way;
    std::string tenant;
  };

  template <typename Request, typename Response>
  static TypedCall Describe(const Method<Request, Response>& rpc, const Request& request) {
    return {rpc.name,
            request,
            rpc.key_of == nullptr ? std::string() : rpc.key_of(request),
            rpc.delivery,
            std::is_same_v<Response, google::protobuf::Empty>,
            rpc.tenant_of == nullptr ? std::string() : rpc.tenant_of(request)};
  }

  std::shared_ptr<internal::CallState> Begin(TypedCall call, const CallOptions& options, bool await) const;
  internal::RawResult Finish(const std::shared_ptr<internal::CallState>& call) const;
  absl::StatusOr<MessageId> Accept(TypedCall call, const CallOptions& options) const;

  std::optional<Client> client_;
  Address to_;
  ProxyOptions options_;
};

}  // namespace waybill
