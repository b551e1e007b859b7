#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/credentials.h"
#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/endpoints/grpc_call.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "broker/gateways/endpoints/reflection.h"
#include "rpc/transport/grpc/keepalive.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/limits.h"

namespace waybill::endpoints {
namespace {

using wire::Outcome;
using Channel = std::shared_ptr<grpc::Channel>;

constexpr absl::Duration kReflectionTimeout = absl::Seconds(10);
// The channel is polled, because gRPC's own watch cannot be cancelled and would hold up a shutdown.
constexpr absl::Duration kChannelCheckInterval = absl::Seconds(1);

// Only its text tells this error from an overload.
bool SaysMessageTooLarge(const absl::Status& error) {
  constexpr std::array kPhrases{
      "larger than max",                         // C++, Python, Go, Node.js
      "a size larger than",                      // Node.js, when it sends or decompresses
      "exceeds maximum size",                    // Java
      "exceeds the maximum configured message",  // .NET
  };
  return std::ranges::any_of(kPhrases,
                             [&](const char* phrase) { return absl::StrContains(error.message(), phrase); });
}

// The same as for a handler's error, except that CANCELLED is retried: many servers use it when they stop.
Outcome::Verdict VerdictOn(const absl::Status& error) {
  using enum absl::StatusCode;
  switch (error.code()) {
    case kResourceExhausted:
      return SaysMessageTooLarge(error) ? Outcome::FAIL : Outcome::RETRY;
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

// By gRPC's rules for retries, a value that is negative or no number means "do not retry".
void ApplyPushback(const std::string& pushback, Outcome& failure) {
  int64_t milliseconds = 0;
  if (!absl::SimpleAtoi(pushback, &milliseconds) || milliseconds < 0)
    return failure.set_verdict(Outcome::FAIL);
  SetRetryAfter(failure, absl::Milliseconds(milliseconds));
  // This is gRPC's 429.
  if (milliseconds > 0 && failure.error().code() == static_cast<int>(absl::StatusCode::kResourceExhausted))
    failure.set_throttle(Outcome::THIS_INSTANCE);
}

Outcome OutcomeOf(GrpcResult result, const ReplyPolicy& policy) {
  if (!result.sent) return Unreached(result.status);
  // An error may be the handler's, or that of an interceptor, a proxy or gRPC itself.
  Outcome outcome = result.status.ok() ? Succeeded(policy, std::move(result.reply))
                                       : Failed(VerdictOn(result.status), result.status, wire::MAY_HAVE_RUN);
  if (!result.status.ok() && result.pushback) ApplyPushback(*result.pushback, outcome);
  if (result.metadata.ByteSizeLong() > 0) *outcome.mutable_metadata() = std::move(result.metadata);
  return outcome;
}

ProbeResult ProbeResultOf(absl::StatusOr<ReflectedSchema> reflected) {
  if (absl::IsUnimplemented(reflected.status())) return {};
  if (!reflected.ok()) {
    const absl::Status& why = reflected.status();
    ProbeResult unread{.warning =
                           absl::StrCat("gets messages, but its schema cannot be read: ", why.message())};
    if (absl::IsDeadlineExceeded(why) || absl::IsUnavailable(why))
      unread.unanswered = absl::UnavailableError(absl::StrCat("its schema cannot be read: ", why.message()));
    return unread;
  }
  ProbeResult result{.schema = std::move(reflected->schema)};
  if (!reflected->error.ok()) {
    result.warning = absl::StrCat("gets messages, but some of its methods are known only by name: ",
                                  reflected->error.message());
  }
  return result;
}

// A new connection may lead to a new release, whose schema is checked before it gets a stored message. The
// code CANCELLED has the endpoint probed without counting it as down.
Outcome WaitForProbe() {
  constexpr int64_t kPauseMs = 100;
  Outcome outcome = Unreached(absl::CancelledError("its connection has closed"));
  outcome.set_retry_after_ms(kPauseMs);
  return outcome;
}

// By default gRPC lets a stream's window grow to tens of megabytes, which a paused reader then holds. A
// stream may also have no deadline, so only a ping shows that its server is gone. Servers allow one in five
// minutes.
grpc::ChannelArguments StreamArguments() {
  constexpr int kWindowBytes = 256 << 10;
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  for (const auto& [name, value] :
       transport::KeepaliveArguments(std::chrono::minutes(6), std::chrono::minutes(1)))
    arguments.SetInt(name, value);
  return arguments;
}

bool IsConnected(const Channel& channel) {
  return channel && channel->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
}

class GrpcClient final : public EndpointClient {
 public:
  GrpcClient(EventLoop& loop, GrpcCallRunner& runner, const std::string& url, admin::EndpointOptions options,
             std::function<void()> request_probe)
      : loop_(loop),
        runner_(runner),
        address_(url.substr(url.find("://") + 3)),
        has_tls_(absl::StartsWithIgnoreCase(url, "grpcs")),
        options_(std::move(options)),
        request_probe_(std::move(request_probe)),
        check_timer_(loop) {}

  // It uses a new channel, which has no back-off and reads the addresses and the authority again.
  void Probe(ProbeCallback done) override {
    check_timer_.Clear();
    stream_channel_ = nullptr;
    const absl::StatusOr<Channel> channel = NewChannel();
    const absl::StatusOr<SecretHeaders> secrets = SecretHeaders::Read(options_);
    if (const absl::Status why = channel.ok() ? secrets.status() : channel.status(); !why.ok())
      return loop_.Post(lifetime_.Guard([done, why] { done(why); }));
    const auto probe = std::make_shared<ProbeState>(ProbeState{.channel = *channel, .secrets = *secrets});
    FetchSchema(
        [this, probe](const std::string& method, std::string request, const ResponseCallback& on_response) {
          CallReflection(probe, method, std::move(request), on_response);
        },
        [this, probe, done](absl::StatusOr<ReflectedSchema> reflected) {
          channel_ = probe->has_answered || IsConnected(probe->channel) ? probe->channel : nullptr;
          if (!channel_) return done(reflected.status());
          // An atomic endpoint need not list the services whose calls it takes.
          if (options_.atomic() && absl::IsNotFound(reflected.status()))
            reflected = absl::UnimplementedError("it lists no service");
          has_schema_ = reflected.ok();
          CheckChannelLater();
          done(ProbeResultOf(std::move(reflected)));
        });
  }

  Cancel Deliver(Attempt attempt, OutcomeCallback done) override {
    wire::Message& message = attempt.message;
    const std::string& called = attempt.grpc_method.empty() ? message.method() : attempt.grpc_method;
    if (called.empty()) {
      return FinishWith(
          Failed(Outcome::SKIP, absl::UnimplementedError("a gRPC endpoint takes no raw messages"),
                 wire::DID_NOT_RUN),
          done);
    }
    if (!channel_) return FinishWith(Unreached(absl::UnavailableError("it is down")), done);
    if (message.rule() != wire::DIRECT && has_schema_ && !IsConnected(channel_))
      return FinishWith(WaitForProbe(), done);
    absl::StatusOr<SecretHeaders> secrets = SecretHeaders::Read(options_);
    if (!secrets.ok()) return FinishWith(Unreached(secrets.status()), done);
    HeaderList headers = HeadersFor(message, attempt.number, Protocol::kGrpc);
    if (attempt.stream && attempt.stream->stored_replies)
      headers.emplace_back("waybill-stored", std::to_string(*attempt.stream->stored_replies));
    secrets->AddTo(headers);
    const absl::StatusOr<Channel> channel = attempt.stream ? StreamChannel() : channel_;
    if (!channel.ok()) return FinishWith(Unreached(channel.status()), done);
    if (attempt.stream) {
      attempt.stream->to_caller = [sent = *secrets,
                                   pass = std::move(attempt.stream->to_caller)](wire::StreamPart part) {
        sent.Redact(part);
        pass(std::move(part));
      };
    }
    auto on_result = [this, done, streams = attempt.stream != nullptr, policy = ReplyPolicy::Of(attempt),
                      sent = *std::move(secrets), reconnects = !IsConnected(channel_)](GrpcResult result) {
      // After a reconnect the server may be a new release. Servers disconnect clients that ping often, so an
      // unanswered call is the only sign of a dead connection. But many streams normally end that way.
      const bool unanswered = absl::IsDeadlineExceeded(result.status) || absl::IsCancelled(result.status);
      if (reconnects || (unanswered && !streams)) request_probe_();
      Outcome outcome = OutcomeOf(std::move(result), policy);
      sent.Redact(outcome);
      done(std::move(outcome));
    };
    return runner_.Start({.channel = *channel,
                          .method = called,
                          .headers = std::move(headers),
                          .body = std::move(*message.mutable_payload()),
                          .timeout = attempt.timeout,
                          .stream = attempt.stream,
                          .max_reply_bytes = attempt.max_reply_bytes},
                         lifetime_.Guard(std::move(on_result)));
  }

 private:
  struct ProbeState {
    Channel channel;
    SecretHeaders secrets;
    Clock::time_point started = Clock::now();
    bool has_answered = false;
  };

  void CallReflection(const std::shared_ptr<ProbeState>& probe, const std::string& method,
                      std::string request, const ResponseCallback& on_response) {
    HeaderList headers;
    probe->secrets.AddTo(headers);
    runner_.Start(
        {.channel = probe->channel,
         .method = method,
         .headers = std::move(headers),
         .body = std::move(request),
         .timeout = kReflectionTimeout - TimeSince(probe->started)},
        lifetime_.Guard([probe, on_response](GrpcResult result) {
          probe->has_answered |= result.status.ok() || absl::IsUnimplemented(result.status);
          if (result.status.ok()) return on_response(std::move(result.reply));
          on_response(absl::Status(result.status.code(), probe->secrets.Redact(result.status.message())));
        }));
  }

  Cancel FinishWith(const Outcome& outcome, const OutcomeCallback& done) {
    loop_.Post(lifetime_.Guard([done, outcome] { done(outcome); }));
    return [] {};
  }

  void CheckChannelLater() {
    check_timer_.Set(kChannelCheckInterval,
                     [this] { IsConnected(channel_) ? CheckChannelLater() : request_probe_(); });
  }

  absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials() const {
    if (!has_tls_) return grpc::InsecureChannelCredentials();
    absl::StatusOr<ClientCertificate> shown = ClientCertificate::Read(options_);
    if (!shown.ok()) return shown.status();
    if (options_.authority().empty()) {
      return grpc::SslCredentials(
          {.pem_root_certs = "", .pem_private_key = shown->key, .pem_cert_chain = shown->chain});
    }
    const TlsOptions tls{
        .authority = options_.authority(), .certificate = options_.certificate(), .key = options_.key()};
    if (absl::Status usable = transport::CheckClientTls(tls); !usable.ok()) return usable;
    return transport::DialCredentials(/*address=*/"", tls);
  }

  absl::StatusOr<Channel> StreamChannel() {
    if (stream_channel_) return stream_channel_;
    absl::StatusOr<Channel> channel = NewChannel(StreamArguments());
    if (channel.ok()) stream_channel_ = *channel;
    return channel;
  }

  absl::StatusOr<Channel> NewChannel(grpc::ChannelArguments arguments = {}) const {
    const auto credentials = Credentials();
    if (!credentials.ok()) return credentials.status();
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    // Without a service config, gRPC repeats only calls that no server has seen.
    arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
    // Despite its name, this is the time limit on connecting.
    arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                     static_cast<int>(absl::ToInt64Milliseconds(kConnectTimeout)));
    arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, static_cast<int>(4 * wire::kMaxErrorDetailBytes));
    arguments.SetMaxReceiveMessageSize(
        static_cast<int>(std::clamp<size_t>(options_.max_reply_bytes(), wire::kMaxSchemaBytes, INT_MAX)));
    const std::string target = address_.starts_with("unix:") ? address_ : "dns:///" + address_;
    return grpc::CreateCustomChannel(target, *credentials, arguments);
  }

  EventLoop& loop_;
  GrpcCallRunner& runner_;
  const std::string address_;
  const bool has_tls_;
  const admin::EndpointOptions options_;
  const std::function<void()> request_probe_;
  // Null after a probe has failed.
  Channel channel_;
  // Streams have a connection of their own. Null until the first stream after a probe.
  Channel stream_channel_;
  bool has_schema_ = false;
  Timer check_timer_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<EndpointClient> NewGrpcClient(EventLoop& loop, GrpcCallRunner& runner, const std::string& url,
                                              const admin::EndpointOptions& options,
                                              std::function<void()> request_probe) {
  return std::make_unique<GrpcClient>(loop, runner, url, options, std::move(request_probe));
}

}  // namespace waybill::endpoints
