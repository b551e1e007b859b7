#include "broker/core/calls/stream_checker.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"

namespace waybill::core {
namespace {

absl::Status BrokenStreamRule(const char* what) {
  return absl::InternalError(absl::StrCat("one end of the stream has broken the protocol: ", what));
}

}  // namespace

void StreamChecker::LimitItems(uint64_t max_bytes) { max_item_bytes_ = std::min(max_item_bytes_, max_bytes); }

absl::Status StreamChecker::Count(const wire::StreamPart& part, wire::SendWindow& own,
                                  wire::SendWindow& other) const {
  for (const std::string& item : part.items()) {
    if (item.size() > max_item_bytes_) return wire::CheckPayloadSize(item.size(), max_item_bytes_);
    if (!own.is_open()) return BrokenStreamRule("it sent an item without credit");
    own.Spend(item.size());
  }
  return other.Grant(part.credit()) ? absl::OkStatus() : BrokenStreamRule("it gave too much credit");
}

absl::Status StreamChecker::OnRequestPart(const wire::StreamPart& part) {
  if (!has_started_) return BrokenStreamRule("the caller sent a part before the handler did");
  if (part.has_metadata()) return BrokenStreamRule("the caller sent metadata");
  if (!part.items().empty() && !wire::StreamsRequests(streaming_))
    return BrokenStreamRule("the caller of a server-streaming method sent an item");
  if (requests_ended_ && (part.last() || !part.items().empty()))
    return BrokenStreamRule("the caller went on after its last item");
  requests_ended_ |= part.last();
  return Count(part, requests_, replies_);
}

absl::Status StreamChecker::OnReplyPart(const wire::StreamPart& part) {
  has_started_ = true;
  if (part.last()) return BrokenStreamRule("the handler ended its items without an outcome");
  if (!part.items().empty() && !wire::StreamsReplies(streaming_))
    return BrokenStreamRule("the handler of a client-streaming method sent an item");
  if (part.has_metadata()) {
    if (!may_send_headers_) return BrokenStreamRule("the handler sent headers twice, or after an item");
    if (part.metadata().ByteSizeLong() > wire::kMaxHeaderBytes)
      return absl::ResourceExhaustedError("the handler's headers are over the limit of 16 KiB");
  }
  if (part.has_metadata() || !part.items().empty()) may_send_headers_ = false;
  return Count(part, replies_, requests_);
}

}  // namespace waybill::core
