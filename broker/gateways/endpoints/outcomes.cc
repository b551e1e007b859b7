#include "broker/gateways/endpoints/outcomes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::endpoints {
namespace {

// A message holds its key while it waits, so a wrong clock or unit at the endpoint must not delay it for
// years.
constexpr absl::Duration kMaxRetryAfter = absl::Hours(24);

}  // namespace

ReplyPolicy ReplyPolicy::Of(const Attempt& attempt) {
  const wire::Message& message = attempt.message;
  return {.wanted = attempt.needs_answer || message.rule() == wire::DIRECT ||
                    message.interest() != wire::ONE_WAY || message.has_continuation(),
          .max_bytes = attempt.max_reply_bytes};
}

wire::Outcome Succeeded(const ReplyPolicy& policy, std::string reply) {
  wire::Outcome outcome;
  if (!policy.wanted) return outcome;
  if (reply.size() > policy.max_bytes) return ReplyTooLarge(policy);
  outcome.set_reply(std::move(reply));
  return outcome;
}

// Final, since another attempt would do the work again and end the same way.
wire::Outcome ReplyTooLarge(const ReplyPolicy& policy) {
  return Failed(wire::Outcome::FAIL,
                absl::ResourceExhaustedError(
                    absl::StrCat("the endpoint's reply is over the limit of ", policy.max_bytes, " bytes")),
                wire::RAN);
}

absl::Status UnreachableError(const absl::Status& why) {
  return absl::UnavailableError(absl::StrCat("cannot reach the endpoint: ", why.message()));
}

wire::Outcome Unreached(const absl::Status& why) {
  const bool keeps_code = absl::IsDeadlineExceeded(why) || absl::IsCancelled(why);
  const absl::Status error(keeps_code ? why.code() : absl::StatusCode::kUnavailable,
                           UnreachableError(why).message());
  return Failed(wire::Outcome::UNREACHED, error, wire::DID_NOT_RUN);
}

wire::Outcome Failed(wire::Outcome::Verdict verdict, const absl::Status& error, wire::Progress progress) {
  wire::Outcome outcome;
  outcome.set_verdict(verdict);
  *outcome.mutable_error() = wire::Encode(error, progress);
  outcome.mutable_error()->set_message(std::string(Excerpt(error.message(), wire::kMaxErrorTextBytes)));
  return outcome;
}

void SetRetryAfter(wire::Outcome& failure, absl::Duration delay) {
  // With no delay at all, the attempts would be used up in an instant.
  if (delay <= absl::ZeroDuration()) return;
  failure.set_verdict(wire::Outcome::RETRY);
  failure.set_retry_after_ms(absl::ToInt64Milliseconds(std::min(delay, kMaxRetryAfter)));
}

absl::string_view Excerpt(absl::string_view text, size_t max_bytes) {
  text = text.substr(0, max_bytes);
  for (size_t tail = 1; tail <= std::min<size_t>(3, text.size()); ++tail) {
    // In UTF-8 the leading one bits of a first byte give the length. Later bytes have just one.
    const size_t ones = std::countl_one(static_cast<unsigned char>(text[text.size() - tail]));
    if (ones != 1) return ones > tail ? text.substr(0, text.size() - tail) : text;
  }
  return text;
}

}  // namespace waybill::endpoints
