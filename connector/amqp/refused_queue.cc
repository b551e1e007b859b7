#include "connector/amqp/refused_queue.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "connector/amqp/channel.h"
#include "connector/amqp/digest.h"
#include "rpc/wire/names.h"
#include "view/text.h"

namespace waybill::connector::amqp {
namespace {

constexpr std::string_view kRefusedSuffix = ".refused";
// Clients may not declare a queue whose name starts so.
constexpr std::string_view kReservedPrefix = "amq.";
constexpr size_t kNameHashBytes = 8;
constexpr size_t kMaxNameStemBytes = 200;
constexpr size_t kMaxReasonBytes = 1024;
constexpr const char* kReasonHeader = "waybill-error";

std::string Utf8Prefix(std::string_view text, size_t max_bytes) {
  std::string prefix;
  while (!text.empty()) {
    const std::string_view character = view::TakeCharacter(text).bytes;
    if (prefix.size() + character.size() > max_bytes) break;
    prefix += character;
  }
  return prefix;
}

// With CC or BCC, RabbitMQ would route the copy to further queues.
bool BelongsInCopy(const amqp_table_entry_t& header) {
  const std::string name = Text(header.key);
  return !IsDeliveryCounter(header) && name != "CC" && name != "BCC" && name != kReasonHeader;
}

// The original's properties and the reason, as far as they fit into one frame. They point into the refusal.
class CopyProperties {
 public:
  CopyProperties(const Refusal& refusal, Channel& channel, std::vector<std::string>& warnings)
      : properties_(refusal.content->properties), reason_(Utf8Prefix(refusal.reason, kMaxReasonBytes)) {
    std::ranges::copy_if(HeadersOf(properties_), std::back_inserter(headers_), BelongsInCopy);
    // The copy must not expire, and RabbitMQ takes a user id only from that user.
    properties_._flags &= ~(AMQP_BASIC_EXPIRATION_FLAG | AMQP_BASIC_USER_ID_FLAG);
    properties_._flags |= AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_HEADERS_FLAG;
    properties_.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    headers_.push_back(TextHeader(amqp_cstring_bytes(kReasonHeader), reason_));
    while (!channel.FitsInFrame(get()) && !headers_.empty()) {
      warnings.push_back(absl::StrCat("the copy of a refused message lacks the header ",
                                      wire::Quoted(Text(headers_.back().key)), ", to fit into frame_max"));
      headers_.pop_back();
    }
  }
  CopyProperties(const CopyProperties&) = delete;
  CopyProperties& operator=(const CopyProperties&) = delete;

  const amqp_basic_properties_t& get() {
    properties_.headers = {static_cast<int>(headers_.size()), headers_.data()};
    return properties_;
  }

 private:
  amqp_basic_properties_t properties_;
  const std::string reason_;
  std::vector<amqp_table_entry_t> headers_;
};

absl::Status AwaitConfirm(Channel& channel) {
  for (;;) {
    const absl::StatusOr<std::optional<amqp_method_t>> next = channel.Next(absl::Seconds(1));
    if (!next.ok()) return next.status();
    const amqp_method_number_t id = next->has_value() ? (*next)->id : 0;
    if (id == AMQP_BASIC_ACK_METHOD) return absl::OkStatus();
    if (id == AMQP_BASIC_NACK_METHOD || id == AMQP_BASIC_RETURN_METHOD)
      return absl::UnavailableError("RabbitMQ did not take the copy; the queue may be full or deleted");
  }
}

absl::Status CopyAll(const Server& server, const Target& target, const std::vector<Refusal>& refusals,
                     const std::stop_token& abort, CopyResult& result) {
  const absl::StatusOr<std::unique_ptr<Channel>> opened = Channel::Open(server, abort);
  if (!opened.ok()) return opened.status();
  Channel& channel = **opened;
  absl::Status status = channel.RequireQueue(target.routing_key, /*create=*/true);
  if (status.ok()) status = channel.EnableConfirms();
  for (size_t i = 0; i < refusals.size() && status.ok(); ++i) {
    CopyProperties properties(refusals[i], channel, result.warnings);
    status = channel.Publish(target, properties.get(), refusals[i].content->body);
    if (status.ok()) status = AwaitConfirm(channel);
    if (status.ok()) ++result.copied;
  }
  return status;
}

}  // namespace

std::string RefusedQueueName(const std::string& queue) {
  const bool is_reserved = queue.starts_with(kReservedPrefix);
  if (!is_reserved && queue.size() + kRefusedSuffix.size() <= kMaxNameBytes)
    return queue + std::string(kRefusedSuffix);
  return absl::StrCat(is_reserved ? "waybill." : "", Utf8Prefix(queue, kMaxNameStemBytes), "-",
                      absl::BytesToHexString(Sha256(queue).substr(0, kNameHashBytes)),
                      std::string(kRefusedSuffix));
}

CopyResult CopyToRefusedQueue(const Server& server, const std::string& queue,
                              const std::vector<Refusal>& refusals, const std::stop_token& abort) {
  CopyResult result;
  result.status = CopyAll(server, {.routing_key = RefusedQueueName(queue)}, refusals, abort, result);
  return result;
}

}  // namespace waybill::connector::amqp
