#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/config/secret.h"
#include "broker/gateways/endpoints/credentials.h"
#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/endpoints/http_client.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "broker/gateways/endpoints/signature.h"
#include "rpc/wire/ids.h"

namespace waybill::endpoints {
namespace {

using wire::Outcome;

constexpr size_t kMaxExcerptBytes = 1000;

struct StatusMapping {
  absl::StatusCode code;
  Outcome::Verdict verdict;
};

// For a status from 300 on.
StatusMapping MappingOf(int status) {
  using enum absl::StatusCode;
  switch (status) {
    case 401:
      return {kUnauthenticated, Outcome::FAIL};
    case 403:
      return {kPermissionDenied, Outcome::FAIL};
    case 404:
    case 410:
      return {kNotFound, Outcome::FAIL};
    case 408:
    case 504:
      return {kDeadlineExceeded, Outcome::RETRY};
    case 409:
      return {kAborted, Outcome::RETRY};
    case 429:
      return {kResourceExhausted, Outcome::RETRY};
    case 501:
      return {kUnimplemented, Outcome::SKIP};
    case 425:
    case 502:
    case 503:
      return {kUnavailable, Outcome::RETRY};
    default:
      break;
  }
  if (status < 400) return {kFailedPrecondition, Outcome::FAIL};
  return status < 500 ? StatusMapping{kInvalidArgument, Outcome::FAIL}
                      : StatusMapping{kInternal, Outcome::RETRY};
}

Outcome OutcomeOfErrorStatus(const HttpResult& result) {
  const bool redirects = result.status < 400;
  const absl::string_view excerpt = Excerpt(absl::StripAsciiWhitespace(result.body), kMaxExcerptBytes);
  const std::string text =
      absl::StrCat("the endpoint answered HTTP ", result.status,
                   redirects ? ", and redirects are not followed" : "", excerpt.empty() ? "" : ": ", excerpt);
  const StatusMapping mapping = MappingOf(result.status);
  // The answer may be a proxy's.
  Outcome outcome = Failed(mapping.verdict, absl::Status(mapping.code, text), wire::MAY_HAVE_RUN);
  if (!redirects) SetRetryAfter(outcome, result.retry_after);
  if (result.status == 429 || (result.status == 503 && outcome.has_retry_after_ms()))
    outcome.set_throttle(Outcome::THIS_INSTANCE);
  return outcome;
}

Outcome OutcomeOf(HttpResult result, const ReplyPolicy& policy) {
  if (!result.sent) return Unreached(result.error);
  if (result.status >= 300) return OutcomeOfErrorStatus(result);
  if (result.status >= 200) {
    if (result.error.ok() || !policy.wanted) return Succeeded(policy, std::move(result.body));
    if (result.body_too_long) return ReplyTooLarge(policy);
  }
  const absl::Status error(result.error.ok() ? absl::StatusCode::kUnavailable : result.error.code(),
                           absl::StrCat("no whole answer from the endpoint: ", result.error.message()));
  return Failed(Outcome::RETRY, error, wire::MAY_HAVE_RUN);
}

class WebhookClient final : public EndpointClient {
 public:
  WebhookClient(EventLoop& loop, HttpClient& http, std::string url, admin::EndpointOptions options)
      : loop_(loop), http_(http), url_(std::move(url)), options_(std::move(options)) {}

  void Probe(ProbeCallback done) override {
    const absl::StatusOr<SigningKeys> keys = ReadKeys();
    if (!keys.ok()) return loop_.Post(lifetime_.Guard([done, why = keys.status()] { done(why); }));
    ProbeResult reached;
    if (keys->is_raw) {
      reached.warning =
          "has a signing secret that does not start with whsec_, so its text is the key; Standard Webhooks' "
          "libraries decode such a secret as Base64, and will reject the signatures";
    }
    http_.Start({.url = url_,
                 .authority = options_.authority(),
                 .certificate = options_.certificate(),
                 .key = options_.key(),
                 .timeout = kConnectTimeout,
                 .connect_only = true},
                lifetime_.Guard([done, reached](const HttpResult& result) {
                  result.error.ok() ? done(reached) : done(result.error);
                }));
  }

  Cancel Deliver(Attempt attempt, OutcomeCallback done) override {
    HeaderList headers = HeadersFor(attempt.message, attempt.number, Protocol::kHttp);
    if (!attempt.content_type.empty()) SetHeader(headers, "content-type", attempt.content_type);
    absl::StatusOr<SecretHeaders> secrets = SecretHeaders::Read(options_);
    const absl::Status ready = secrets.ok() ? AddSignature(attempt.message, headers) : secrets.status();
    if (!ready.ok()) {
      loop_.Post(lifetime_.Guard([done, ready] { done(Unreached(ready)); }));
      return [] {};
    }
    secrets->AddTo(headers);
    return http_.Start({.url = url_,
                        .authority = options_.authority(),
                        .certificate = options_.certificate(),
                        .key = options_.key(),
                        .timeout = attempt.timeout,
                        .headers = std::move(headers),
                        .body = std::move(*attempt.message.mutable_payload()),
                        .max_response_bytes = attempt.max_reply_bytes},
                       lifetime_.Guard([done, policy = ReplyPolicy::Of(attempt),
                                        sent = *std::move(secrets)](HttpResult result) {
                         if (result.status >= 300) result.body = sent.Redact(result.body);
                         done(OutcomeOf(std::move(result), policy));
                       }));
  }

 private:
  // Read for each request, so that a new secret applies at once.
  absl::StatusOr<SigningKeys> ReadKeys() const {
    if (options_.secret_file().empty() && options_.secret_env().empty()) return SigningKeys();
    const absl::StatusOr<std::string> secret = options_.secret_file().empty()
                                                   ? config::SecretFromEnvironment(options_.secret_env())
                                                   : config::SecretFromFile(options_.secret_file());
    if (!secret.ok()) return secret.status();
    return SigningKeysIn(*secret);
  }

  absl::Status AddSignature(const wire::Message& message, HeaderList& headers) const {
    const absl::StatusOr<SigningKeys> keys = ReadKeys();
    if (!keys.ok() || keys->keys.empty()) return keys.status();
    const absl::StatusOr<HeaderList> signature =
        Sign(keys->keys, wire::IdText(message.id()), absl::Now(), message.payload());
    if (signature.ok()) headers.insert(headers.end(), signature->begin(), signature->end());
    return signature.status();
  }

  EventLoop& loop_;
  HttpClient& http_;
  const std::string url_;
  const admin::EndpointOptions options_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<EndpointClient> NewWebhookClient(EventLoop& loop, HttpClient& http, const std::string& url,
                                                 const admin::EndpointOptions& options) {
  return std::make_unique<WebhookClient>(loop, http, url, options);
}

}  // namespace waybill::endpoints
