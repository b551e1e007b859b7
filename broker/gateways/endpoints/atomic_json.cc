#include "broker/gateways/endpoints/atomic_json.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/converter.h"
#include "broker/gateways/endpoints/json_payloads.h"
#include "rpc/wire/names.h"
#include "view/json.h"
#include "view/payloads.h"
#include "view/protojson/parser.h"
#include "view/protojson/scalars.h"
#include "view/states.h"
#include "view/text.h"

namespace waybill::endpoints {
namespace {

using view::JsonValue;
using JsonKind = JsonValue::Kind;

bool IsJsonContent(const wire::Header& header) {
  if (!absl::EqualsIgnoreCase(header.name(), "content-type")) return false;
  const std::string type = absl::AsciiStrToLower(header.value().substr(0, header.value().find(';')));
  const absl::string_view bare = absl::StripAsciiWhitespace(type);
  return bare == kJsonContentType || absl::EndsWith(bare, "+json");
}

void AddRawPayload(const wire::Message& message, view::JsonObject& json) {
  view::Payload payload{message.payload()};
  if (std::ranges::any_of(message.headers(), IsJsonContent)) {
    if (const auto parsed = JsonValue::Parse(message.payload()); parsed.ok())
      payload.json = parsed->ToString();
  }
  payload.AddTo(json, "payload");
}

absl::StatusOr<std::string> StateAsJson(const endpoint::State& state, TypeFinder& types,
                                        const std::string& application) {
  if (state.type() != view::kJsonStateType)
    return ValueAsJson(types, application, "the key's state", state.type(), state.value());
  const absl::StatusOr<JsonValue> parsed = JsonValue::Parse(state.value());
  if (!parsed.ok()) return InField("the key's state", parsed.status());
  return parsed->ToString();
}

// Removes a member from an object.
std::optional<JsonValue> TakeMember(JsonValue& object, const std::string& name) {
  const auto found = std::ranges::find(object.items, name, &JsonValue::name);
  if (found == object.items.end()) return std::nullopt;
  JsonValue member = std::move(*found);
  object.items.erase(found);
  return member;
}

// The same, but null counts as absent.
std::optional<JsonValue> TakeUnlessNull(JsonValue& object, const std::string& name) {
  std::optional<JsonValue> member = TakeMember(object, name);
  if (member && member->kind == JsonKind::kNull) member.reset();
  return member;
}

// A payload as an answer gives it: in one of the members NAME, NAME_text and NAME_base64, or in none.
class GivenPayload {
 public:
  // Takes those members out of the object. `prefix` comes before a member's name in an error.
  GivenPayload(JsonValue& object, const std::string& prefix, const std::string& name)
      : path_(prefix + name),
        json_(TakeUnlessNull(object, name)),
        text_(TakeUnlessNull(object, name + "_text")),
        base64_(TakeUnlessNull(object, name + "_base64")) {}

  bool is_json() const { return json_.has_value(); }
  bool is_encoded() const { return base64_.has_value(); }

  // Without a type it is raw.
  absl::Status EncodeTo(std::string& payload, const std::optional<MessageType>& type) const {
    absl::StatusOr<std::string> encoded = Encode(type);
    if (encoded.ok()) payload = std::move(*encoded);
    const char* suffix = text_ ? "_text" : "";
    return InField(path_ + (base64_ ? "_base64" : suffix), encoded.status());
  }

 private:
  absl::StatusOr<std::string> Encode(const std::optional<MessageType>& type) const {
    if ((json_ && (text_ || base64_)) || (text_ && base64_))
      return absl::InvalidArgumentError("it is also given in another form");
    if (const std::optional<JsonValue>& given = text_ ? text_ : base64_;
        given && given->kind != JsonKind::kText)
      return absl::InvalidArgumentError("it must be a string");
    if (base64_) return view::protojson::ParseBase64(base64_->text);
    if (text_ && type) return absl::InvalidArgumentError("a " + type->name() + " must be JSON or Base64");
    if (text_) return text_->text;
    if (type) return json_ ? type->FromJson(*json_) : type->FromJson(view::JsonObject());
    return json_ ? json_->ToString() : std::string();
  }

  const std::string path_;
  const std::optional<JsonValue> json_;
  const std::optional<JsonValue> text_;
  const std::optional<JsonValue> base64_;
};

absl::Status NotInAnySchema(const std::string& path, const std::string& name) {
  return InField(path, absl::InvalidArgumentError("no schema has " + wire::Quoted(name) +
                                                  ", so its JSON cannot be converted"));
}

// A raw message's type travels as a header, which a webhook gets as its Content-Type.
void MarkAsJson(endpoint::Options& options) {
  const auto is_content_type = [](const auto& header) {
    return absl::EqualsIgnoreCase(header.first, "content-type");
  };
  if (std::none_of(options.headers().begin(), options.headers().end(), is_content_type))
    (*options.mutable_headers())["content-type"] = kJsonContentType;
}

// What a send or an event says of its payload's type.
struct NamedType {
  const char* member;
  // Empty if the payload is raw.
  std::string name;
  std::optional<MessageType> type{};
};

NamedType TypeNamedBy(const endpoint::Send& send, const AnswerContext& context) {
  NamedType named{"method", send.method()};
  if (named.name.empty()) return named;
  if (const auto found =
          context.types.FindMethod(send.to_self() ? context.application : send.to(), named.name))
    named.type = found->request;
  return named;
}

NamedType TypeNamedBy(const endpoint::Event& event, const AnswerContext& context) {
  if (event.type().empty()) return {"type", ""};
  return {"type", event.type(), context.types.FindType(context.application, event.type())};
}

template <typename Item>
absl::Status ReadJsonItem(const std::string& path, JsonValue& json, Item& item,
                          const AnswerContext& context) {
  if (json.kind != JsonKind::kObject)
    return InField(path, absl::InvalidArgumentError("it must be an object"));
  const GivenPayload payload(json, path + ".", "payload");
  if (absl::Status parsed = view::protojson::Parse(json, item); !parsed.ok()) return InField(path, parsed);
  const NamedType named = TypeNamedBy(item, context);
  if (!named.name.empty() && !named.type && !payload.is_encoded())
    return NotInAnySchema(absl::StrCat(path, ".", named.member), named.name);
  if (named.name.empty() && payload.is_json()) MarkAsJson(*item.mutable_options());
  return payload.EncodeTo(*item.mutable_payload(), named.type);
}

template <typename Items>
absl::Status ReadJsonItems(JsonValue& answer, const char* name, Items& items, const AnswerContext& context) {
  std::optional<JsonValue> list = TakeUnlessNull(answer, name);
  if (!list) return absl::OkStatus();
  if (list->kind != JsonKind::kList) return InField(name, absl::InvalidArgumentError("it must be an array"));
  absl::Status status = CheckSendCount(list->items.size());
  for (size_t i = 0; i < list->items.size() && status.ok(); ++i)
    status = ReadJsonItem(ItemPath(name, i), list->items[i], *items.Add(), context);
  return status;
}

absl::Status EncodeJsonState(const JsonValue& json, endpoint::State& state, const AnswerContext& context) {
  if (state.type() == view::kJsonStateType) {
    state.set_value(json.ToString());
    return absl::OkStatus();
  }
  const std::optional<MessageType> type = context.types.FindType(context.application, state.type());
  if (!type) return NotInAnySchema("state_type", state.type());
  absl::StatusOr<std::string> encoded = type->FromJson(json);
  if (encoded.ok()) state.set_value(std::move(*encoded));
  return InField("state", encoded.status());
}

absl::Status ReadJsonState(JsonValue& json, endpoint::Answer& answer, const AnswerContext& context) {
  const std::optional<JsonValue> value = TakeMember(json, "state");
  const std::optional<JsonValue> type = TakeUnlessNull(json, "state_type");
  if (type && (type->kind != JsonKind::kText || !value))
    return InField("state_type", absl::InvalidArgumentError("it must be a string, and goes with `state`"));
  if (!value) return absl::OkStatus();
  endpoint::State& state = *answer.mutable_state();
  if (value->kind == JsonKind::kNull) return absl::OkStatus();
  const std::string& before = context.state.type();
  state.set_type(type ? type->text : before);
  if (!type && before.empty()) state.set_type(view::kJsonStateType);
  return EncodeJsonState(*value, state, context);
}

absl::Status CheckNoMemberIsLeft(const JsonValue& answer) {
  if (answer.items.empty()) return absl::OkStatus();
  const std::string& name = answer.items.front().name;
  return absl::InvalidArgumentError(absl::StrCat(
      "it has no field ", wire::Quoted(name),
      view::NameHint(name,
                     {"reply", "reply_text", "reply_base64", "state", "state_type", "sends", "events"})));
}

}  // namespace

absl::StatusOr<std::string> RequestAsJson(const endpoint::Request& request, const wire::Message& message,
                                          TypeFinder& types, const std::string& application) {
  view::JsonObject json;
  json.Text("id", request.id()).Text("source", request.source()).Number("attempt", request.attempt());
  json.Text("method", request.method()).Text("topic", request.topic()).Text("type", request.type());
  json.Bytes("key", request.key());
  if (message.method().empty()) {
    AddRawPayload(message, json);
  } else {
    const absl::StatusOr<JsonPayload> payload = PayloadAsJson(types, application, message);
    if (!payload.ok()) return payload.status();
    json.Json("payload", payload->json);
  }
  if (request.has_state()) {
    const absl::StatusOr<std::string> state = StateAsJson(request.state(), types, application);
    if (!state.ok()) return state.status();
    json.Json("state", *state).Text("state_type", request.state().type());
  } else {
    json.Json("state", "null");
  }
  if (const endpoint::Error& error = request.request_error(); request.has_request_error())
    json.Object("request_error",
                view::JsonObject().Text("code", error.code()).Text("message", error.message()));
  return json.ToString();
}

absl::StatusOr<endpoint::Answer> AnswerFromJson(const std::string& body, const AnswerContext& context) {
  absl::StatusOr<JsonValue> json = JsonValue::Parse(absl::StripAsciiWhitespace(body).empty() ? "{}" : body);
  if (!json.ok()) return json.status();
  if (json->kind != JsonKind::kObject) return absl::InvalidArgumentError("it must be a JSON object");
  endpoint::Answer answer;
  const GivenPayload reply(*json, "", "reply");
  absl::Status status = ReadJsonState(*json, answer, context);
  if (status.ok()) status = ReadJsonItems(*json, "sends", *answer.mutable_sends(), context);
  if (status.ok()) status = ReadJsonItems(*json, "events", *answer.mutable_events(), context);
  if (status.ok()) status = CheckNoMemberIsLeft(*json);
  if (status.ok()) status = reply.EncodeTo(*answer.mutable_reply(), context.reply_type);
  if (!status.ok()) return status;
  return answer;
}

}  // namespace waybill::endpoints
