#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/config/secret.h"
#include "broker/gateways/endpoints/courier.h"
#include "broker/gateways/endpoints/http_client.h"
#include "broker/gateways/endpoints/signature.h"
#include "rpc/wire/ids.h"

namespace waybill::endpoints {
namespace {

using wire::Outcome;

constexpr size_t kMaxExcerptBytes = 1000;

struct Meaning {
  absl::StatusCode code;
  Outcome::Verdict verdict;
};

// For a status from 300 on.
Meaning MeaningOf(int status) {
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
  return status < 500 ? Meaning{kInvalidArgument, Outcome::FAIL} : Meaning{kInternal, Outcome::RETRY};
}

Outcome Refused(const HttpExchange& exchange) {
  const bool redirects = exchange.status < 400;
  const absl::string_view excerpt = absl::StripAsciiWhitespace(exchange.body).substr(0, kMaxExcerptBytes);
  const std::string text =
      absl::StrCat("the endpoint answered HTTP ", exchange.status,
                   redirects ? ", and redirects are not followed" : "", excerpt.empty() ? "" : ": ", excerpt);
  const Meaning meaning = MeaningOf(exchange.status);
  // The answer may be a proxy's.
  Outcome outcome = Failed(meaning.verdict, absl::Status(meaning.code, text), wire::MAY_HAVE_RUN);
  if (!redirects) PutOff(outcome, exchange.retry_after);
  return outcome;
}

Outcome Judge(const Errand& errand, HttpExchange exchange) {
  if (!exchange.sent) return Unreached(exchange.broken);
  if (exchange.status >= 300) return Refused(exchange);
  if (exchange.status >= 200) {
    if (exchange.broken.ok() || !errand.wants_reply()) return Answered(errand, std::move(exchange.body));
    if (exchange.body_too_long) return AnsweredTooMuch(errand);
  }
  const absl::Status error(exchange.broken.ok() ? absl::StatusCode::kUnavailable : exchange.broken.code(),
                           absl::StrCat("no whole answer from the endpoint: ", exchange.broken.message()));
  return Failed(Outcome::RETRY, error, wire::MAY_HAVE_RUN);
}

class HttpCourier final : public Courier {
 public:
  HttpCourier(std::string url, admin::EndpointOptions options)
      : url_(std::move(url)), options_(std::move(options)) {}

  absl::StatusOr<Contact> Reach(const GiveUp& give_up) override {
    if (const auto keys = ReadKeys(); !keys.ok()) return keys.status();
    {
      // They remember addresses and certificates that may be out of date.
      const std::scoped_lock lock(mutex_);
      idle_.clear();
    }
    if (absl::Status connected = HttpClient(url_, options_.authority()).Connect(give_up); !connected.ok())
      return connected;
    return Contact{};
  }

  Outcome Deliver(const Errand& errand) override {
    HeaderList headers = HeadersFor(errand.message, errand.attempt, Protocol::kHttp);
    if (const absl::Status done = AddSignature(errand.message, headers); !done.ok()) return Unreached(done);
    std::unique_ptr<HttpClient> client = TakeClient();
    Outcome outcome = Judge(errand, client->Post(errand, headers));
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(client));
    return outcome;
  }

 private:
  // For each request, so that a new secret applies at once.
  absl::StatusOr<std::vector<std::string>> ReadKeys() const {
    if (options_.secret_file().empty() && options_.secret_env().empty()) return std::vector<std::string>();
    const absl::StatusOr<std::string> secret = options_.secret_file().empty()
                                                   ? config::SecretFromEnvironment(options_.secret_env())
                                                   : config::SecretFromFile(options_.secret_file());
    if (!secret.ok()) return secret.status();
    return SigningKeysIn(*secret);
  }

  absl::Status AddSignature(const wire::Message& message, HeaderList& headers) const {
    const absl::StatusOr<std::vector<std::string>> keys = ReadKeys();
    if (!keys.ok() || keys->empty()) return keys.status();
    const absl::StatusOr<HeaderList> signature =
        Sign(*keys, wire::IdText(message.id()), absl::Now(), message.payload());
    if (signature.ok()) headers.insert(headers.end(), signature->begin(), signature->end());
    return signature.status();
  }

  std::unique_ptr<HttpClient> TakeClient() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<HttpClient>(url_, options_.authority());
    std::unique_ptr<HttpClient> client = std::move(idle_.back());
    idle_.pop_back();
    return client;
  }

  const std::string url_;
  const admin::EndpointOptions options_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpClient>> idle_;
};

}  // namespace

std::unique_ptr<Courier> HttpCourierFor(const std::string& url, const admin::EndpointOptions& options) {
  return std::make_unique<HttpCourier>(url, options);
}

}  // namespace waybill::endpoints
