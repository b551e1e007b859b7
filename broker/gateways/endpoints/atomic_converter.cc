// For an endpoint with atomic = true.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "broker/core/common/authorizer.h"
#include "broker/gateways/endpoints/atomic_answer.h"
#include "broker/gateways/endpoints/atomic_json.h"
#include "broker/gateways/endpoints/converter.h"
#include "broker/gateways/endpoints/json_payloads.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "view/text.h"

namespace waybill::endpoints {
namespace {

// Leaves out the payload.
endpoint::Request AtomicRequestFor(const Attempt& attempt) {
  const wire::Message& message = attempt.message;
  endpoint::Request request;
  request.set_id(wire::IdText(message.id()));
  request.set_source(absl::StrCat(message.source(), "@", message.id().node()));
  request.set_attempt(std::max(attempt.number, 1));
  request.set_topic(message.topic());
  request.set_type(EventTypeOf(message));
  if (request.type().empty()) request.set_method(message.method());
  request.set_key(message.key());
  if (!attempt.state.value().empty()) {
    request.mutable_state()->set_type(attempt.state.type());
    request.mutable_state()->set_value(attempt.state.value());
  }
  if (message.request_status().code() != 0) {
    const absl::Status error = wire::Decode(message.request_status());
    const std::string text(error.message());
    request.mutable_request_error()->set_code(absl::StatusCodeToString(error.code()));
    request.mutable_request_error()->set_message(view::IsUtf8(text) ? text : view::Printable(text));
  }
  return request;
}

absl::StatusOr<endpoint::Answer> DecodeAnswer(const std::string& encoded) {
  if (endpoint::Answer answer; answer.ParseFromString(encoded)) return answer;
  return absl::InvalidArgumentError("it is not an encoded waybill.endpoint.Answer");
}

absl::Status CheckSendRights(const core::Account& account, const wire::Message& send) {
  const bool is_to_self = send.destination().empty();
  if (is_to_self && account.role != core::Account::Role::kReader) return absl::OkStatus();
  return core::Authorizer(account).CheckSend(send, send.destination());
}

class AtomicConverter final : public Converter {
 public:
  explicit AtomicConverter(Options options) : options_(std::move(options)) {}

  // A mistyped account would make a dead letter of each message whose answer sends something.
  absl::Status CheckUsable() const override {
    return options_.endpoint.account().empty() ? absl::OkStatus() : FindAccount().status();
  }

  absl::StatusOr<AnswerReader> Convert(Attempt& attempt) override {
    endpoint::Request request = AtomicRequestFor(attempt);
    absl::StatusOr<std::string> body = EncodeRequest(request, attempt.message);
    if (!body.ok()) return body.status();
    attempt.message.clear_payload();
    const auto context =
        std::make_shared<AnswerContext>(AnswerContext{.types = options_.types,
                                                      .application = options_.application,
                                                      .request = attempt.message,
                                                      .state = std::move(attempt.state),
                                                      .reply_type = ReplyTypeOf(request),
                                                      .max_message_bytes = attempt.max_message_bytes});
    const bool wants_reply = ReplyPolicy::Of(attempt).wanted;
    attempt.message.set_payload(*std::move(body));
    attempt.content_type = kJsonContentType;
    attempt.grpc_method = absl::StrCat(kAtomicService, "/Handle");
    attempt.needs_answer = true;
    // An answer may hold several payloads of the largest size.
    attempt.max_reply_bytes = options_.endpoint.max_reply_bytes();
    return AnswerReader([this, context, wants_reply](wire::Outcome& outcome) {
      absl::Status read = Read(*context, outcome);
      if (!wants_reply) outcome.clear_reply();
      return read;
    });
  }

 private:
  absl::StatusOr<std::string> EncodeRequest(endpoint::Request& request, wire::Message& message) const {
    if (options_.protocol == Protocol::kHttp)
      return RequestAsJson(request, message, options_.types, options_.application);
    request.set_payload(std::move(*message.mutable_payload()));
    return request.SerializeAsString();
  }

  std::optional<MessageType> ReplyTypeOf(const endpoint::Request& request) const {
    if (request.method().empty()) return std::nullopt;
    const std::optional<MethodTypes> found =
        options_.types.FindMethod(options_.application, request.method());
    return found ? std::optional(found->reply) : std::nullopt;
  }

  absl::Status Read(const AnswerContext& context, wire::Outcome& outcome) {
    absl::StatusOr<endpoint::Answer> answer = options_.protocol == Protocol::kHttp
                                                  ? AnswerFromJson(outcome.reply(), context)
                                                  : DecodeAnswer(outcome.reply());
    if (!answer.ok()) return answer.status();
    absl::Status status = MoveAnswerInto(outcome, *answer, context);
    if (status.ok()) status = CheckRights(outcome, answer->sends_size());
    if (!status.ok()) return status;
    for (wire::Message& send : *outcome.mutable_sends()) {
      send.mutable_id()->set_stream(id_stream_);
      send.mutable_id()->set_number(++last_id_number_);
    }
    return status;
  }

  // Without accounts, everyone is an admin.
  absl::StatusOr<core::Account> FindAccount() const {
    const std::shared_ptr<const core::Catalog> catalog = options_.broker.catalog();
    if (!catalog) return absl::UnavailableError("the broker's accounts are not known");
    if (catalog->accounts.empty()) return core::Account{.role = core::Account::Role::kAdmin};
    const std::string& name = options_.endpoint.account();
    const auto found = std::ranges::find(catalog->accounts, name, &core::Account::name);
    if (found != catalog->accounts.end()) return *found;
    return absl::PermissionDeniedError(
        name.empty() ? "the broker has accounts, so an endpoint that sends or publishes needs "
                       "`endpoint_options.account`"
                     : "the broker has no account " + wire::Quoted(name));
  }

  // The endpoint's connection is the broker's own, which the core does not restrict. The outcome's events
  // follow its `send_count` sends.
  absl::Status CheckRights(const wire::Outcome& outcome, int send_count) const {
    if (outcome.sends().empty()) return absl::OkStatus();
    const absl::StatusOr<core::Account> account = FindAccount();
    for (int i = 0; i < outcome.sends_size(); ++i) {
      const absl::Status allowed =
          account.ok() ? CheckSendRights(*account, outcome.sends(i)) : account.status();
      if (!allowed.ok())
        return InField(i < send_count ? ItemPath("sends", i) : ItemPath("events", i - send_count), allowed);
    }
    return absl::OkStatus();
  }

  const Options options_;
  const uint64_t id_stream_ = absl::Uniform<uint64_t>(absl::BitGen());
  uint64_t last_id_number_ = 0;
};

}  // namespace

std::unique_ptr<Converter> NewAtomicConverter(Converter::Options options) {
  return std::make_unique<AtomicConverter>(std::move(options));
}

}  // namespace waybill::endpoints
