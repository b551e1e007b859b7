#include "broker/gateways/endpoints/endpoint.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/credentials.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "view/text.h"

namespace waybill::endpoints {
namespace {

using core::Severity;

constexpr uint32_t kDefaultConcurrency = 8;
constexpr uint64_t kDefaultMaxReplyBytes = uint64_t{4} << 20;
constexpr absl::Duration kDefaultTimeout = absl::Seconds(30);
// Servers in Node.js hold a timeout in 31 bits of milliseconds, and fail a call whose timeout is longer.
constexpr absl::Duration kMaxTimeout = absl::Hours(24 * 24);
// The wire cannot say "no deadline", so callers and other gRPC libraries send one that is years away.
constexpr absl::Duration kNoDeadline = absl::Hours(365 * 24);
constexpr absl::Duration kFirstProbePause = absl::Milliseconds(50);
constexpr absl::Duration kMaxProbePause = absl::Seconds(2);
constexpr size_t kMaxLogCharacters = 1000;

Endpoint::Settings WithDefaults(Endpoint::Settings settings) {
  if (settings.options.concurrency() == 0) settings.options.set_concurrency(kDefaultConcurrency);
  if (settings.options.max_reply_bytes() == 0) settings.options.set_max_reply_bytes(kDefaultMaxReplyBytes);
  return settings;
}

absl::Duration TimeoutOf(const wire::Delivery& delivery, const admin::EndpointOptions& options) {
  if (const wire::Message& call = delivery.messages(0);
      call.rule() == wire::DIRECT && call.streaming() != wire::UNARY) {
    const absl::Duration left = absl::Milliseconds(call.ttl_ms());
    return left <= kMaxTimeout ? left : absl::InfiniteDuration();
  }
  absl::Duration timeout = absl::InfiniteDuration();
  for (const int64_t limit_ms : {options.timeout_ms(), delivery.time_limit_ms()}) {
    if (limit_ms > 0) timeout = std::min(timeout, absl::Milliseconds(limit_ms));
  }
  const wire::Message& message = delivery.messages(0);
  if (const absl::Duration left = absl::Milliseconds(message.ttl_ms());
      message.rule() == wire::DIRECT && left < kNoDeadline)
    timeout = std::min(timeout, left);
  return timeout == absl::InfiniteDuration() ? kDefaultTimeout : std::min(timeout, kMaxTimeout);
}

// Reading a pipe or a device could block the thread that all endpoints share.
absl::Status CheckFilesAreRegular(const admin::EndpointOptions& options) {
  std::vector paths{&options.secret_file(), &options.authority(), &options.certificate(), &options.key()};
  for (const admin::EndpointOptions::Header& header : options.headers()) paths.push_back(&header.file());
  for (const std::string* path : paths) {
    std::error_code ignored;
    if (!path->empty() && std::filesystem::is_other(*path, ignored))
      return absl::FailedPreconditionError(wire::Quoted(*path) + " is not a regular file");
  }
  return absl::OkStatus();
}

Protocol ProtocolOf(const std::string& url) {
  return absl::StartsWithIgnoreCase(url, "grpc") ? Protocol::kGrpc : Protocol::kHttp;
}

// The path and the query of a webhook are often its password.
std::string WithoutPath(const std::string& url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

}  // namespace

Endpoint::Endpoint(const EndpointEnv& env, Settings settings, std::function<void()> on_first_probe)
    : env_(env),
      settings_(WithDefaults(std::move(settings))),
      on_first_probe_(std::move(on_first_probe)),
      client_(NewClient()),
      converter_(NewConverter(
          {env.broker, env.types, settings_.application, ProtocolOf(settings_.url), settings_.options})),
      probe_pause_(kFirstProbePause),
      probe_timer_(env.loop) {
  QueueProbe();
}

std::unique_ptr<EndpointClient> Endpoint::NewClient() {
  if (ProtocolOf(settings_.url) == Protocol::kGrpc)
    return NewGrpcClient(env_.loop, env_.grpc, settings_.url, settings_.options, [this] { RequestProbe(); });
  return NewWebhookClient(env_.loop, env_.http, settings_.url, settings_.options);
}

void Endpoint::Stop(std::function<void()> on_stopped) {
  on_stopped_ = std::move(on_stopped);
  probe_timer_.Clear();
  env_.problems.Report(settings_.application, settings_.url, absl::OkStatus());
  instance_ ? instance_->Drain() : env_.loop.Post(on_stopped_);
}

void Endpoint::CancelRequests() {
  if (instance_) instance_->Close();
}

void Endpoint::RequestProbe() {
  if (is_stopping() || probe_timer_.is_set()) return;
  if (is_probing_) {
    probe_again_ = true;
    return;
  }
  // An endpoint that passes each probe and then fails at once is probed no more often than one that is down.
  if (TimeSince(last_probe_ended_) > kMaxProbePause) probe_pause_ = kFirstProbePause;
  probe_timer_.Set(probe_pause_, [this] { QueueProbe(); });
  probe_pause_ = std::min(2 * probe_pause_, kMaxProbePause);
}

void Endpoint::QueueProbe() {
  is_probing_ = true;
  env_.probes.Add(lifetime_.Guard([this] { Probe(); }));
}

void Endpoint::Probe() {
  if (is_stopping()) return;
  probe_again_ = false;
  absl::Status usable = CheckFilesAreRegular(settings_.options);
  if (usable.ok()) usable = CheckCredentials(settings_.options);
  if (usable.ok() && converter_) usable = converter_->CheckUsable();
  if (!usable.ok()) return OnProbed(usable);
  client_->Probe([this](absl::StatusOr<ProbeResult> result) { OnProbed(std::move(result)); });
}

void Endpoint::OnProbed(absl::StatusOr<ProbeResult> result) {
  if (is_stopping()) return;
  // Offered without a schema, it would get messages unchecked.
  if (result.ok() && !result->unanswered.ok() && (had_schema_ || RefusesIncompatibleSchemas()))
    result = absl::Status(result->unanswered);
  if (result.ok()) {
    had_schema_ = result->schema.has_value();
    return Offer(*std::move(result));
  }
  if (instance_) instance_->Withdraw(UnreachableError(result.status()));
  EndProbe(result.status());
}

bool Endpoint::RefusesIncompatibleSchemas() const {
  const std::shared_ptr<const core::Catalog> catalog = env_.broker.catalog();
  return catalog &&
         std::ranges::any_of(catalog->with_endpoints, [this](const admin::ApplicationSettings& one) {
           return one.name() == settings_.application && one.schema_changes() == admin::REFUSE;
         });
}

void Endpoint::Offer(ProbeResult result) {
  if (!instance_) {
    instance_ = std::make_unique<Instance>(
        env_.loop, env_.broker,
        Instance::Options{.application = settings_.application,
                          .description = settings_.url,
                          .concurrency = settings_.options.concurrency(),
                          .takes_streams = ProtocolOf(settings_.url) == Protocol::kGrpc,
                          .handler = std::bind_front(&Endpoint::Deliver, this),
                          .on_closed = std::bind_front(&Endpoint::OnInstanceClosed, this)});
  }
  // What was meant for the release before must not reach a new one that the broker has yet to check.
  const std::string schema = result.schema ? result.schema->SerializeAsString() : "";
  if (const size_t hash = std::hash<std::string>()(schema); std::exchange(schema_hash_, hash) != hash)
    instance_->Withdraw(absl::UnavailableError("its schema has changed"));
  is_awaiting_answer_ = true;
  auto on_answer = [this, has_schema = result.schema.has_value(),
                    warning = result.warning](const absl::Status& answer) {
    if (is_stopping()) return;
    if (absl::IsFailedPrecondition(answer)) {
      instance_->Withdraw(UnreachableError(answer));
      return EndProbe(answer);
    }
    if (!answer.ok() && has_schema)
      return Offer({.warning = absl::StrCat("gets messages, but its schema is refused: ", answer.message())});
    LogWarning(warning);
    EndProbe(answer);
  };
  instance_->Offer(std::move(result.schema), std::move(on_answer));
}

void Endpoint::EndProbe(const absl::Status& status) {
  is_probing_ = is_awaiting_answer_ = false;
  last_probe_ended_ = Clock::now();
  // A delivery may have failed to reach the endpoint since the offer.
  if (!status.ok() || instance_->is_offering()) LogState(status);
  if (!status.ok() || probe_again_) RequestProbe();
  if (on_first_probe_) std::exchange(on_first_probe_, nullptr)();
}

void Endpoint::OnInstanceClosed(const absl::Status& why) {
  instance_.reset();
  if (is_stopping()) return env_.loop.Post(on_stopped_);
  if (is_awaiting_answer_) return EndProbe(why);
  LogState(why);
  RequestProbe();
}

Cancel Endpoint::Deliver(wire::Delivery delivery, std::shared_ptr<StreamLink> stream, OutcomeCallback done) {
  const bool is_direct = delivery.messages(0).rule() == wire::DIRECT;
  Attempt attempt{
      .stream = std::move(stream),
      .number = static_cast<int>(delivery.attempt()),
      .timeout = TimeoutOf(delivery, settings_.options),
      .max_reply_bytes = std::min(settings_.options.max_reply_bytes(), instance_->max_message_bytes()),
      .max_message_bytes = instance_->max_message_bytes()};
  attempt.message = std::move(*delivery.mutable_messages(0));
  if (delivery.has_state()) attempt.state = std::move(*delivery.mutable_state());
  absl::StatusOr<Converter::AnswerReader> reader =
      converter_ && !attempt.stream ? converter_->Convert(attempt) : Converter::AnswerReader();
  if (!reader.ok()) {
    env_.loop.Post(lifetime_.Guard([done, why = reader.status()] { done(NotConverted(why)); }));
    return [] {};
  }
  return client_->Deliver(std::move(attempt), [this, is_direct, read = *std::move(reader),
                                               done = std::move(done)](wire::Outcome outcome) {
    if (outcome.verdict() == wire::Outcome::UNREACHED) OnUnreached(wire::Decode(outcome.error()), is_direct);
    done(ReadAnswer(read, std::move(outcome)));
  });
}

// The instance withdraws before the message goes back, so that it is not offered the message again.
void Endpoint::OnUnreached(const absl::Status& why, bool is_direct) {
  // A caller who gave up early proves nothing about the endpoint, so then only the probe decides.
  const bool caller_gave_up = absl::IsCancelled(why) || (is_direct && absl::IsDeadlineExceeded(why));
  if (!caller_gave_up && instance_) {
    instance_->Withdraw(absl::UnavailableError(why.message()));
    LogState(why);
  }
  RequestProbe();
}

void Endpoint::LogState(const absl::Status& state) {
  if (is_stopping()) return;
  env_.problems.Report(settings_.application, settings_.url, state);
  if (std::exchange(logged_up_, state.ok()) == state.ok()) return;
  if (state.ok()) return Log(Severity::kInfo, "is up");
  Log(Severity::kWarning, absl::StrCat("is down: ", state.message()));
}

void Endpoint::LogWarning(const std::string& warning) {
  if (std::exchange(logged_warning_, warning) != warning && !warning.empty())
    Log(Severity::kWarning, warning);
}

void Endpoint::Log(Severity severity, const std::string& text) const {
  env_.log(severity, absl::StrCat("endpoint ", WithoutPath(settings_.url), " of ", settings_.application, " ",
                                  view::Printable(text, kMaxLogCharacters)));
}

}  // namespace waybill::endpoints
