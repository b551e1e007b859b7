#include "broker/gateways/endpoints/courier.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"

namespace waybill::endpoints {
namespace {

constexpr int kDefaultConcurrency = 8;
constexpr size_t kDefaultMaxReplyBytes = size_t{4} << 20;
// A message holds its key while it waits, so a wrong clock or unit at the endpoint must not put it off for
// years.
constexpr absl::Duration kLongestPause = absl::Hours(24);

}  // namespace

bool Errand::wants_reply() const {
  return message.rule() == wire::DIRECT || message.interest() != wire::ONE_WAY || message.has_continuation();
}

int ConcurrencyOf(const admin::EndpointOptions& options) {
  return options.concurrency() == 0 ? kDefaultConcurrency : static_cast<int>(options.concurrency());
}

size_t MaxReplyBytesOf(const admin::EndpointOptions& options) {
  return options.max_reply_bytes() == 0 ? kDefaultMaxReplyBytes : options.max_reply_bytes();
}

wire::Outcome Answered(const Errand& errand, std::string reply) {
  wire::Outcome outcome;
  if (!errand.wants_reply()) return outcome;
  if (reply.size() > errand.max_reply_bytes) return AnsweredTooMuch(errand);
  outcome.set_reply(std::move(reply));
  return outcome;
}

// Final, since another attempt would do the work again and end the same way.
wire::Outcome AnsweredTooMuch(const Errand& errand) {
  return Failed(wire::Outcome::FAIL,
                absl::ResourceExhaustedError(absl::StrCat("the endpoint's reply is over the limit of ",
                                                          errand.max_reply_bytes, " bytes")),
                wire::RAN);
}

wire::Outcome Unreached(const absl::Status& why) {
  const absl::Status error(absl::IsDeadlineExceeded(why) ? why.code() : absl::StatusCode::kUnavailable,
                           absl::StrCat("cannot reach the endpoint: ", why.message()));
  return Failed(wire::Outcome::UNREACHED, error, wire::DID_NOT_RUN);
}

wire::Outcome Failed(wire::Outcome::Verdict verdict, const absl::Status& error, wire::Progress progress) {
  wire::Outcome outcome;
  outcome.set_verdict(verdict);
  *outcome.mutable_error() = wire::Encode(error, progress);
  return outcome;
}

void PutOff(wire::Outcome& failure, absl::Duration pause) {
  // With no pause at all, the attempts would be used up in an instant.
  if (pause <= absl::ZeroDuration()) return;
  failure.set_verdict(wire::Outcome::RETRY);
  failure.set_retry_after_ms(absl::ToInt64Milliseconds(std::min(pause, kLongestPause)));
}

}  // namespace waybill::endpoints
