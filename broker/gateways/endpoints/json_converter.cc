// For a webhook with format = "json".

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "broker/gateways/endpoints/converter.h"
#include "broker/gateways/endpoints/json_payloads.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "view/json.h"

namespace waybill::endpoints {
namespace {

absl::Status EncodeJsonReply(const MessageType& type, wire::Outcome& outcome) {
  // Such a reply has no content, so it does not matter that many servers answer "OK".
  if (type.name() == "google.protobuf.Empty") outcome.clear_reply();
  const bool is_blank = absl::StripAsciiWhitespace(outcome.reply()).empty();
  const absl::StatusOr<view::JsonValue> json = view::JsonValue::Parse(is_blank ? "{}" : outcome.reply());
  if (!json.ok()) return json.status();
  absl::StatusOr<std::string> reply = type.FromJson(*json);
  if (reply.ok()) outcome.set_reply(std::move(*reply));
  return reply.status();
}

class JsonConverter final : public Converter {
 public:
  explicit JsonConverter(Options options) : options_(std::move(options)) {}

  absl::StatusOr<AnswerReader> Convert(Attempt& attempt) override {
    if (attempt.message.method().empty()) return AnswerReader();
    absl::StatusOr<JsonPayload> payload =
        PayloadAsJson(options_.types, options_.application, attempt.message);
    if (!payload.ok()) return payload.status();
    attempt.message.set_payload(std::move(payload->json));
    attempt.content_type = kJsonContentType;
    if (!payload->reply_type || !ReplyPolicy::Of(attempt).wanted) return AnswerReader();
    return AnswerReader(std::bind_front(EncodeJsonReply, *std::move(payload->reply_type)));
  }

 private:
  const Options options_;
};

}  // namespace

std::unique_ptr<Converter> NewJsonConverter(Converter::Options options) {
  return std::make_unique<JsonConverter>(std::move(options));
}

}  // namespace waybill::endpoints
