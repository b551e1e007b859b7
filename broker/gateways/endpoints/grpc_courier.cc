#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <mutex>
#include <utility>

#include "absl/strings/match.h"
#include "broker/gateways/endpoints/courier.h"
#include "broker/gateways/endpoints/grpc_call.h"
#include "broker/gateways/endpoints/reflection.h"
#include "rpc/client/clock.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/limits.h"

namespace waybill::endpoints {
namespace {

using wire::Outcome;
using Channel = std::shared_ptr<grpc::Channel>;

constexpr absl::Duration kReflectionTimeout = absl::Seconds(10);

// As for a handler's error. But CANCELLED is how many servers end their calls when they stop.
Outcome::Verdict VerdictOn(const absl::Status& error) {
  using enum absl::StatusCode;
  switch (error.code()) {
    case kResourceExhausted:
      return absl::StrContains(error.message(), "message larger than max") ? Outcome::FAIL : Outcome::RETRY;
    case kUnavailable:
    case kAborted:
    case kDeadlineExceeded:
    case kInternal:
    case kUnknown:
    case kCancelled:
      return Outcome::RETRY;
    case kUnimplemented:
      return Outcome::SKIP;
    default:
      return Outcome::FAIL;
  }
}

Outcome Judge(const Errand& errand, GrpcExchange exchange) {
  if (!exchange.sent) return Unreached(exchange.status);
  // Nothing tells a handler's error from that of an interceptor, a proxy or gRPC itself.
  Outcome outcome = exchange.status.ok()
                        ? Answered(errand, std::move(exchange.reply))
                        : Failed(VerdictOn(exchange.status), exchange.status, wire::MAY_HAVE_RUN);
  if (!exchange.status.ok()) PutOff(outcome, exchange.pushback);
  if (exchange.metadata.ByteSizeLong() > 0) *outcome.mutable_metadata() = std::move(exchange.metadata);
  return outcome;
}

class GrpcCourier final : public Courier {
 public:
  GrpcCourier(const std::string& url, admin::EndpointOptions options)
      : address_(url.substr(url.find("://") + 3)),
        has_tls_(absl::StartsWithIgnoreCase(url, "grpcs")),
        options_(std::move(options)) {}

  // A new channel knows no back-off, and reads the addresses and the authority again.
  absl::StatusOr<Contact> Reach(const GiveUp& give_up) override {
    const absl::StatusOr<Channel> channel = NewChannel();
    if (!channel.ok()) return channel.status();
    const internal::Clock::time_point deadline = internal::DeadlineIn(kReflectionTimeout);
    bool connected = false;
    Contact contact{Reflect([&](const std::string& method, const std::string& request) {
      GrpcExchange exchange =
          CallUnary(*channel, method, request, {}, internal::TimeUntil(deadline), give_up);
      connected = connected || exchange.status.ok() || absl::IsUnimplemented(exchange.status);
      return exchange.status.ok() ? absl::StatusOr<std::string>(std::move(exchange.reply)) : exchange.status;
    })};
    connected = connected || IsConnected(*channel);
    const std::scoped_lock lock(mutex_);
    channel_ = connected ? *channel : nullptr;
    in_doubt_ = false;
    if (!connected) return contact.schema.status();
    return contact;
  }

  Outcome Deliver(const Errand& errand) override {
    const wire::Message& message = errand.message;
    if (message.method().empty()) {
      return Failed(Outcome::SKIP, absl::UnimplementedError("a gRPC endpoint takes no raw messages"),
                    wire::DID_NOT_RUN);
    }
    const Channel channel = Current();
    if (!channel) return Unreached(absl::UnavailableError("it is down"));
    const bool reconnects = !IsConnected(channel);
    GrpcExchange exchange =
        CallUnary(channel, message.method(), message.payload(),
                  HeadersFor(message, errand.attempt, Protocol::kGrpc), errand.timeout, errand.give_up);
    // A new connection may lead to a new release. And since servers punish frequent pings, silence is the
    // only sign of one that has died without a word.
    if (reconnects || absl::IsDeadlineExceeded(exchange.status) || absl::IsCancelled(exchange.status))
      in_doubt_ = true;
    return Judge(errand, std::move(exchange));
  }

  bool keeps_connection() const override { return true; }
  bool IsInDoubt() override { return in_doubt_ || !IsConnected(Current()); }

 private:
  static bool IsConnected(const Channel& channel) {
    return channel && channel->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
  }

  Channel Current() {
    const std::scoped_lock lock(mutex_);
    return channel_;
  }

  absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials() const {
    if (!has_tls_) return grpc::InsecureChannelCredentials();
    if (options_.authority().empty()) return grpc::SslCredentials({});
    const TlsOptions tls{.authority = options_.authority()};
    if (absl::Status usable = transport::CheckClientTls(tls); !usable.ok()) return usable;
    return transport::DialCredentials(/*address=*/"", tls);
  }

  absl::StatusOr<Channel> NewChannel() const {
    const auto credentials = Credentials();
    if (!credentials.ok()) return credentials.status();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    // Without a service config, gRPC repeats only calls that no server has seen.
    arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
    // Despite its name, this is the time limit on connecting.
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                     static_cast<int>(absl::ToInt64Milliseconds(kConnectTimeout)));
    arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, static_cast<int>(4 * wire::kMaxErrorDetailBytes));
    arguments.SetMaxReceiveMessageSize(
        static_cast<int>(std::clamp<size_t>(MaxReplyBytesOf(options_), wire::kMaxSchemaBytes, INT_MAX)));
    const std::string target = address_.starts_with("unix:") ? address_ : "dns:///" + address_;
    return grpc::CreateCustomChannel(target, *credentials, arguments);
  }

  const std::string address_;
  const bool has_tls_;
  const admin::EndpointOptions options_;
  std::atomic<bool> in_doubt_ = false;
  std::mutex mutex_;
  // Null after a probe has failed.
  Channel channel_;
};

}  // namespace

std::unique_ptr<Courier> GrpcCourierFor(const std::string& url, const admin::EndpointOptions& options) {
  return std::make_unique<GrpcCourier>(url, options);
}

}  // namespace waybill::endpoints
