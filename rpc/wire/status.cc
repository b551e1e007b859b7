#include "rpc/wire/status.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/utf8.h"

namespace waybill {
namespace {

constexpr absl::string_view kOwnPrefix = "waybill/";
// Status::ToString() shows the payloads, so these are meant to be read.
constexpr absl::string_view kProgress = "waybill/progress";
constexpr absl::string_view kRan = "the handler ran";
constexpr absl::string_view kDidNotRun = "no handler ran";
constexpr absl::string_view kHeld = "waybill/held";
constexpr absl::string_view kMessageId = "waybill/message-id";
constexpr absl::string_view kRetryAfter = "waybill/retry-after";
constexpr absl::string_view kThrottled = "waybill/throttled";
constexpr absl::string_view kPermanent = "waybill/permanent";
constexpr absl::string_view kMissingMethod = "waybill/missing-method";

absl::Status Mark(absl::Status error, absl::string_view mark, absl::string_view value = "") {
  error.SetPayload(mark, absl::Cord(value));
  return error;
}

bool Has(const absl::Status& error, absl::string_view mark) { return error.GetPayload(mark).has_value(); }

}  // namespace

Progress ProgressOf(const absl::Status& status) {
  if (status.ok()) return Progress::kRan;
  const auto progress = status.GetPayload(kProgress);
  if (!progress) return Progress::kMayHaveRun;
  return *progress == kRan ? Progress::kRan : Progress::kDidNotRun;
}

std::optional<MessageId> MessageIdOf(const absl::Status& status) {
  const auto text = status.GetPayload(kMessageId);
  if (!text) return std::nullopt;
  absl::StatusOr<MessageId> id = MessageId::Parse(std::string(*text));
  return id.ok() ? std::optional(*std::move(id)) : std::nullopt;
}

absl::Status RetryAfter(absl::Status error, absl::Duration delay) {
  error.ErasePayload(kPermanent);
  error.ErasePayload(kThrottled);
  return Mark(std::move(error), kRetryAfter, absl::FormatDuration(delay));
}

absl::Status Throttled(absl::Status error, absl::Duration delay) {
  return Mark(RetryAfter(std::move(error), delay), kThrottled);
}

absl::Status Permanent(absl::Status error) {
  error.ErasePayload(kThrottled);
  error.ErasePayload(kRetryAfter);
  return Mark(std::move(error), kPermanent);
}

namespace wire {

Status Encode(const absl::Status& error, Progress progress) {
  Status result;
  result.set_code(static_cast<int>(error.code()));
  const std::string_view text(error.message().data(), error.message().size());
  result.set_message(std::string(TruncateUtf8(text, kMaxErrorTextBytes)));
  result.set_progress(progress);
  size_t room = kMaxErrorDetailBytes;
  error.ForEachPayload([&](absl::string_view type, const absl::Cord& value) {
    if (absl::StartsWith(type, kOwnPrefix) || type.size() + value.size() > room) return;
    if (result.details_size() == kMaxErrorDetails) return;
    room -= type.size() + value.size();
    Header& detail = *result.add_details();
    detail.set_name(std::string(type));
    detail.set_value(std::string(value));
  });
  return result;
}

absl::Status Decode(const Status& error) {
  const bool known = error.code() > 0 && error.code() <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  absl::Status result(known ? static_cast<absl::StatusCode>(error.code()) : absl::StatusCode::kUnknown,
                      error.message());
  for (const Header& detail : error.details()) {
    if (!absl::StartsWith(detail.name(), kOwnPrefix))
      result.SetPayload(detail.name(), absl::Cord(detail.value()));
  }
  return With(std::move(result), error.progress());
}

absl::Status With(absl::Status error, Progress progress) {
  if (progress == RAN) return Mark(std::move(error), kProgress, kRan);
  if (progress == DID_NOT_RUN) return Mark(std::move(error), kProgress, kDidNotRun);
  error.ErasePayload(kProgress);
  return error;
}

absl::Status With(absl::Status error, const MessageId& id) {
  return id.empty() ? std::move(error) : Mark(std::move(error), kMessageId, id.ToString());
}

std::optional<absl::Duration> RetryDelayOf(const absl::Status& error) {
  const auto text = error.GetPayload(kRetryAfter);
  absl::Duration delay;
  if (!text || !absl::ParseDuration(std::string(*text), &delay)) return std::nullopt;
  return std::clamp(delay, absl::ZeroDuration(), absl::Milliseconds(kMaxSpanMs));
}

bool IsThrottled(const absl::Status& error) { return Has(error, kThrottled); }

bool IsPermanent(const absl::Status& error) { return Has(error, kPermanent); }
absl::Status AsMissingMethod(absl::Status error) { return Mark(std::move(error), kMissingMethod); }
bool IsMissingMethod(const absl::Status& error) { return Has(error, kMissingMethod); }
absl::Status AsHeld(absl::Status error) { return Mark(std::move(error), kHeld); }
bool IsHeld(const absl::Status& error) { return Has(error, kHeld); }

}  // namespace wire
}  // namespace waybill
