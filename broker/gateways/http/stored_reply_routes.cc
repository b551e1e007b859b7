// Durable reply streams: making such a call, and reading its replies.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "broker/gateways/http/dispatch.h"
#include "broker/gateways/http/event_relay.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "rpc/client/gateway_feeds.h"
#include "rpc/wire/reply_cursor.h"
#include "view/payloads.h"

namespace waybill::http {
namespace {

using gateway_api::StoredReplies;

class StoredReplyRelay final : public EventRelay {
 public:
  StoredReplyRelay(const RequestContext& context, std::shared_ptr<EventStream> stream)
      : EventRelay(context, "stored replies", std::move(stream)),
        gateway_(context.gateway),
        role_(context.account.role),
        name_(context.source) {}

  void Start(const Address& to, RawCall call, const CallOptions& options,
             const StoredReplies::Reading& reading) {
    starts_on_acceptance_ = true;
    replies_ = StoredReplies::Start(client(), to, std::move(call), options, reading, Waker());
    Begin();
  }

  void Attach(const MessageId& id, const StoredReplies::Reading& reading) {
    peeks_ = reading.peeks;
    replies_ = StoredReplies::Attach(client(), id, reading, Waker());
    Begin();
  }

 private:
  bool RelayNext() override {
    const std::optional<std::string> reply = replies_->TryRead();
    if (starts_on_acceptance_ && replies_->accepted()) {
      starts_on_acceptance_ = false;
      events().Start({{"waybill-id", replies_->id().ToString()}});
    }
    const uint64_t number = replies_->position();
    if (reply) {
      view::JsonObject json;
      Decode(*reply).AddTo(json, "reply");
      events().Send(json.Number("number", number), "", std::to_string(number));
    } else if (replies_->done()) {
      const absl::Status status = replies_->result().status();
      status.ok() ? events().End(view::JsonObject().Number("replies", number)) : events().Fail(status);
    }
    return reply.has_value();
  }

  // An operator sees a peek, and another caller's replies, masked. Whoever may read the replies may know
  // their type.
  view::Payload Decode(const std::string& reply) {
    if (type_.descriptor == nullptr) {
      const StoredReplies::Source source = replies_->source();
      masks_ = peeks_ || role_ == core::Account::Role::kReader ||
               (role_ == core::Account::Role::kAdmin && source.caller != name_);
      const core::Account own{.name = core::kOwnAccount, .role = core::Account::Role::kAdmin};
      schema_ = gateway_.SchemaOf(own, source.handler).value_or(nullptr);
      if (const auto* called = schema_ ? schema_->FindMethod(source.method).value_or(nullptr) : nullptr)
        type_ = {schema_.get(), called->output_type()};
    }
    return masks_ ? type_.Mask(reply) : type_.Decode(reply);
  }

  gateway::Gateway& gateway_;
  const core::Account::Role role_;
  const std::string name_;
  bool starts_on_acceptance_ = false;
  bool peeks_ = false;
  bool masks_ = true;
  std::shared_ptr<view::Schema> schema_;
  view::PayloadDecoder::Type type_;
  std::unique_ptr<StoredReplies> replies_;
};

absl::StatusOr<StoredReplies::Reading> ReadingOf(const RequestContext& context) {
  // A browser that reconnects keeps its URL, so the header comes first.
  const std::string_view header = context.request.Header("last-event-id");
  const std::optional<std::string> text = header.empty() ? context.Parameter("after") : std::string(header);
  const absl::StatusOr<uint64_t> after =
      text ? wire::ParseReplyNumber(*text) : context.request_options.after.value_or(0);
  if (!after.ok()) return after.status();
  const std::string peek = context.Parameter("peek").value_or("false");
  if (peek != "true" && peek != "false") return absl::InvalidArgumentError("peek must be true or false");
  return StoredReplies::Reading{
      .after = *after,
      .peeks = peek == "true",
      .timeout = context.request_options.options.timeout.value_or(absl::InfiniteDuration())};
}

absl::StatusOr<std::shared_ptr<StoredReplyRelay>> NewStoredReplyRelay(const RequestContext& context) {
  const auto stream =
      EventStream::Open(context, EventStream::FormatFor(context.request, EventStream::Format::kJsonLines));
  if (!stream.ok()) return stream.status();
  return std::make_shared<StoredReplyRelay>(context, *stream);
}

Response AcceptedStreamResponse(const Success& success) {
  const std::string id = success.id.ToString();
  Response response = JsonResponse(view::JsonObject().Text("id", id).ToString(), kAccepted);
  response.headers.emplace_back("Location", "/api/v1/streams/" + id);
  return response;
}

}  // namespace

absl::Status CallForStoredReplies(RequestContext& context, const Address& to, RawCall call) {
  if (context.request_options.stream)
    return absl::InvalidArgumentError("to go on with a stream, GET /api/v1/streams/ID");
  call = gateway_api::WithStoredReplies(std::move(call));
  if (context.request_options.waits_for_result == false)
    return Dispatch(context, to, std::move(call), AcceptedStreamResponse);
  const absl::StatusOr<StoredReplies::Reading> reading = ReadingOf(context);
  if (!reading.ok()) return reading.status();
  context.request_options.options.timeout = kMaxWaitToStart;
  const absl::StatusOr<CallOptions> options = CallOptionsOf(context);
  if (!options.ok()) return options.status();
  if (reading->after > 0 && options->idempotency_key.empty()) {
    return absl::InvalidArgumentError(
        "without an idempotency key this would be a new call; to go on with a stream, GET "
        "/api/v1/streams/ID");
  }
  const auto relay = NewStoredReplyRelay(context);
  if (relay.ok()) (*relay)->Start(to, std::move(call), *options, *reading);
  return relay.status();
}

absl::Status ReadStoredReplies(RequestContext& context) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(context.subject);
  if (!id.ok()) return id.status();
  const absl::StatusOr<StoredReplies::Reading> reading = ReadingOf(context);
  if (!reading.ok()) return reading.status();
  const auto relay = NewStoredReplyRelay(context);
  if (relay.ok()) (*relay)->Attach(*id, *reading);
  return relay.status();
}

}  // namespace waybill::http
