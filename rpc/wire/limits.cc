#include "rpc/wire/limits.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "rpc/wire/stream_window.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"

namespace waybill::wire {
namespace {

// The message object, its id, and the short strings around them.
constexpr size_t kMessageOverhead = 512;
constexpr size_t kPartOverhead = 160;

size_t HeaderBytes(const Message& message) {
  size_t bytes = 0;
  for (const Header& header : message.headers()) bytes += header.name().size() + header.value().size();
  return bytes;
}

absl::Status OverLimit(const char* what, size_t found, size_t limit) {
  return absl::InvalidArgumentError(absl::StrCat(what, " is ", found, ", over the limit of ", limit));
}

absl::Status CheckSizes(const Message& message) {
  if (message.key().size() > kMaxKeyBytes)
    return OverLimit("the key's size", message.key().size(), kMaxKeyBytes);
  if (message.idempotency_key().size() > kMaxKeyBytes) {
    return OverLimit("the idempotency key's size", message.idempotency_key().size(), kMaxKeyBytes);
  }
  if (message.correlation().size() > kMaxKeyBytes) {
    return OverLimit("the correlation id's size", message.correlation().size(), kMaxKeyBytes);
  }
  if (const size_t size = std::max(message.tenant().size(), message.continuation().tenant().size());
      size > kMaxTenantBytes)
    return OverLimit("the tenant's size", size, kMaxTenantBytes);
  if (std::max(message.tenant_weight(), message.continuation().tenant_weight()) > kMaxTenantWeight)
    return absl::InvalidArgumentError(absl::StrCat("a tenant's weight must be from 1 to ", kMaxTenantWeight));
  if (message.headers_size() > kMaxHeaders) {
    return OverLimit("the number of headers", message.headers_size(), kMaxHeaders);
  }
  if (const size_t bytes = HeaderBytes(message); bytes > kMaxHeaderBytes) {
    return OverLimit("the headers' size", bytes, kMaxHeaderBytes);
  }
  return absl::OkStatus();
}

absl::Status CheckDebounce(const Message& message, Rule rule) {
  if (message.key().empty())
    return absl::InvalidArgumentError("a debounced message needs a key, which says what it replaces");
  if (rule != PERSISTENT) return absl::InvalidArgumentError("only a persistent message can be debounced");
  if (message.debounce_max_ms() < std::max<int64_t>(message.delay_ms(), 1) ||
      message.debounce_max_ms() > kMaxSpanMs) {
    return absl::InvalidArgumentError(
        "a debounced message has no delay or due time, and its longest wait is between its debounce time and "
        "100 years");
  }
  return absl::OkStatus();
}

absl::Status CheckStreaming(const Message& message, Rule rule) {
  if (!Streaming_IsValid(message.streaming()) || message.method().empty())
    return absl::InvalidArgumentError("a streaming call needs a method and a known kind of stream");
  if (rule != DIRECT) {
    return absl::InvalidArgumentError(
        "this streaming call must be direct; only a server-streaming one can be persistent instead");
  }
  if (StreamsRequests(message.streaming()) && !message.payload().empty())
    return absl::InvalidArgumentError("a call that streams its requests has no payload of its own");
  return absl::OkStatus();
}

absl::Status CheckTiming(const Message& message, Rule rule) {
  if (message.debounce_max_ms() != 0) {
    if (absl::Status valid = CheckDebounce(message, rule); !valid.ok()) return valid;
  }
  const auto is_span = [](int64_t ms) { return ms >= 0 && ms <= kMaxSpanMs; };
  if (!is_span(message.delay_ms()) || !is_span(message.ttl_ms())) {
    return absl::InvalidArgumentError("a delay or time to live must be between zero and 100 years");
  }
  const auto is_time = [](int64_t ms) { return ms >= 0 && ms <= 2 * kMaxSpanMs; };
  if (!is_time(message.due_at_ms()) || !is_time(message.expires_at_ms())) {
    return absl::InvalidArgumentError("a due time must be between the years 1970 and 2169");
  }
  if (message.delay_ms() > 0 && message.due_at_ms() > 0) {
    return absl::InvalidArgumentError("a message can have a delay or a due time, not both");
  }
  if (rule == DIRECT && (message.delay_ms() > 0 || message.due_at_ms() > 0)) {
    return absl::InvalidArgumentError("a direct call cannot be delayed; make it persistent or transient");
  }
  return absl::OkStatus();
}

}  // namespace

size_t Weight(const Message& message) {
  return kMessageOverhead + message.payload().size() + message.method().size() + message.key().size() +
         message.idempotency_key().size() + message.correlation().size() + HeaderBytes(message) +
         message.continuation().key().size() + message.request_status().message().size() +
         message.topic().size() + message.tenant().size() +
         (kPartOverhead * (message.headers_size() + message.trail_size() + message.subscribers_size()));
}

absl::Status CheckPayloadSize(size_t size, uint64_t max_payload_bytes) {
  if (size <= max_payload_bytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the payload has ", size,
                                                 " bytes, over the broker's limit of ", max_payload_bytes,
                                                 " (max_message_size)"));
}

Message InvalidPlaceholderFor(const Message& original) {
  Message placeholder;
  placeholder.set_ttl_ms(-1);
  // For a repeat, this makes the broker send the result.
  placeholder.set_interest(original.interest());
  return placeholder;
}

absl::Status CheckMessage(const Message& message, Rule rule, uint64_t max_payload_bytes) {
  if (rule == DIRECT && !message.idempotency_key().empty()) {
    return absl::InvalidArgumentError(
        "a direct call cannot have an idempotency key, since nothing of it is stored; make it persistent");
  }
  if (message.stores_replies() && (rule != PERSISTENT || message.interest() == ONE_WAY)) {
    return absl::InvalidArgumentError(
        "a server-streaming call is direct, or else persistent with its replies stored for its caller");
  }
  if (!Interest_IsValid(message.interest()))
    return absl::InvalidArgumentError("unknown interest in a result");
  absl::Status status = CheckPayloadSize(message.payload().size(), max_payload_bytes);
  status.Update(CheckSizes(message));
  status.Update(CheckTiming(message, rule));
  if (message.streaming() != UNARY) status.Update(CheckStreaming(message, rule));
  if (!message.method().empty()) status.Update(CheckMethodName(message.method()));
  if (!message.topic().empty()) status.Update(CheckTopic(message.topic()));
  if (!message.topic().empty() && (rule == DIRECT || message.interest() != ONE_WAY)) {
    status.Update(absl::InvalidArgumentError("an event is persistent or transient, and has no result"));
  }
  // Otherwise the right to publish would be the right to call any method of a subscriber.
  if (!message.topic().empty() && !message.method().empty() &&
      !message.method().starts_with(kEventMethodPrefix))
    status.Update(absl::InvalidArgumentError("an event names its type, and no method"));
  if (message.has_continuation()) status.Update(CheckMethodName(message.continuation().method()));
  if (message.has_parent()) status.Update(CheckName("node", message.parent().node()));
  return status;
}

absl::Status CheckSend(const Message& message, uint64_t max_payload_bytes) {
  if (message.rule() != PERSISTENT && message.rule() != TRANSIENT) {
    return absl::InvalidArgumentError(
        "a direct call cannot commit with a handler's outcome; call a proxy instead");
  }
  if (!message.idempotency_key().empty()) {
    return absl::InvalidArgumentError("what a handler sends commits once, and takes no idempotency key");
  }
  absl::Status status = CheckMessage(message, message.rule(), max_payload_bytes);
  if (!message.destination().empty()) status.Update(Address(message.destination()).Check());
  return status;
}

}  // namespace waybill::wire
