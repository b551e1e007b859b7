#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/authorizer.h"
#include "broker/gateways/http/dispatch.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "broker/gateways/http/stream_call.h"
#include "broker/gateways/http/typed_call.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/units.h"
#include "view/payloads.h"
#include "view/report.h"
#include "waybill/wire_id.h"

namespace waybill::http {
namespace {

// A shorter wait could end before the broker has looked the result up.
constexpr absl::Duration kMinWait = absl::Seconds(1);

// Responds with the id, and with the reply if there is one.
Renderer ReplyRenderer(std::function<view::Payload(const std::string&)> decode) {
  return [decode = std::move(decode)](const Success& success) {
    view::JsonObject json;
    json.Text("id", success.id.ToString());
    if (success.reply == nullptr) return JsonResponse(json.ToString(), kAccepted);
    decode(*success.reply).AddTo(json, "reply");
    return JsonResponse(json.ToString());
  };
}

Delivery DeliveryOf(const codegen::CallRules& rules) {
  if (rules.delivery == codegen::Delivery::kTransient) return Delivery::kTransient;
  return rules.delivery == codegen::Delivery::kDirect ? Delivery::kDirect : Delivery::kPersistent;
}

// An event's type is in its subscribers' schemas, which the publisher may have no right to see. So the lookup
// uses the broker's own account.
absl::StatusOr<std::string> EncodeEvent(RequestContext& context, const std::string& type) {
  wire::Message event;
  event.set_topic(context.subject);
  if (absl::Status allowed = core::Authorizer(context.account).CheckSend(event, ""); !allowed.ok())
    return allowed;
  const core::Account broker{.name = core::kOwnAccount, .role = core::Account::Role::kAdmin};
  if (const auto catalog = context.gateway.broker().catalog()) {
    for (const auto& [address, hosted] : catalog->hosted) {
      const std::shared_ptr<view::Schema> schema =
          context.gateway.SchemaOf(broker, address).value_or(nullptr);
      if (const auto* found = schema ? schema->FindType(type) : nullptr)
        return EncodeJson(*schema, *found, context.request.body, context.request_options.options);
    }
  }
  return absl::NotFoundError("no application's schema has the type " + wire::Quoted(type));
}

// A raw payload's type travels as a header of the message, which a webhook gets as its Content-Type.
void ForwardContentType(RequestContext& context) {
  if (const std::string_view type = context.request.Header("content-type"); !type.empty())
    context.request_options.options.headers["content-type"] = type;
}

// The address whose schema describes a call from `node`, which is empty for this one.
Address AsSeenFrom(const std::string& node, const Address& to) {
  if (node.empty() || (!to.node().empty() && to.node() != "this")) return to;
  return absl::StrCat(std::string(to.application()), "@", node);
}

// Decodes a kept reply, and masks it if an operator looks at another caller's. It asks the history, since
// only that knows the call's method and caller.
class ReplyDecoder {
 public:
  explicit ReplyDecoder(const RequestContext& context)
      : admin_(context.client),
        name_(context.source),
        is_operator_(context.account.role != core::Account::Role::kApplication),
        is_reader_(context.account.role == core::Account::Role::kReader),
        has_explicit_name_(!is_reader_ && !context.request_options.as.empty()) {}

  void AddTo(view::JsonObject& json, const MessageId& id, const std::string& reply) const {
    const std::optional<view::Payload> shown = Decode(id, reply);
    shown ? shown->AddTo(json, "reply") : void(json.Text("stream", "/api/v1/streams/" + id.ToString()));
  }

 private:
  // Nothing for a durable stream, whose result has no reply.
  std::optional<view::Payload> Decode(const MessageId& id, const std::string& reply) const {
    // Ask this node first: it usually knows the call, and another node may not answer.
    admin::Request request;
    *request.mutable_trace() = ToWire(id);
    const admin::Response here = admin_.Ask(std::move(request)).value_or(admin::Response());
    for (const admin::MessageReport& report : here.messages()) {
      if (report.message().stores_replies()) return std::nullopt;
      view::Payload shown = Decode(report, reply);
      if (shown.json || report.message().method().empty()) return shown;
    }
    if (const absl::StatusOr<admin::MessageReport> last = admin_.Trace(id); last.ok())
      return last->message().stores_replies() ? std::nullopt : std::optional(Decode(*last, reply));
    return is_operator_ && !has_explicit_name_ ? view::Payload{.bytes = "", .hidden_bytes = reply.size()}
                                               : view::Payload{reply};
  }

  view::Payload Decode(const admin::MessageReport& report, const std::string& reply) const {
    const view::Receiver receiver = view::Receiver::Of(report);
    const wire::Message& call = report.message();
    view::PayloadDecoder decoder(admin_);
    return is_operator_ && (is_reader_ || call.source() != name_)
               ? decoder.MaskedReply(receiver, call.method(), reply)
               : decoder.Reply(receiver, call.method(), reply);
  }

  Admin admin_;
  std::string name_;
  bool is_operator_;
  bool is_reader_;
  bool has_explicit_name_;
};

}  // namespace

absl::StatusOr<absl::Duration> WaitTimeOf(const RequestContext& context) {
  const std::optional<std::string> text = context.Parameter("wait");
  if (!text) return kDefaultWait;
  absl::StatusOr<absl::Duration> wait = wire::ParseDuration(*text);
  if (!wait.ok() || (*wait >= kMinWait && *wait <= kMaxWait)) return wait;
  return absl::InvalidArgumentError("wait must be from 1s to 5m");
}

absl::Status CallMethod(RequestContext& context) {
  const size_t slash = context.subject.find('/');
  if (slash == std::string::npos)
    return absl::InvalidArgumentError("the path must be /api/v1/call/ADDRESS/pkg.Service/Method");
  const Address to = context.subject.substr(0, slash);
  const std::string name = context.subject.substr(slash + 1);
  std::string node = context.Parameter("node").value_or("");
  if (node == context.client.node()) node.clear();
  if (absl::Status valid = node.empty() ? absl::OkStatus() : wire::CheckName("node", node); !valid.ok())
    return valid;
  const absl::StatusOr<HostedMethod> method = HostedMethod::Find(context, AsSeenFrom(node, to), name);
  if (!method.ok()) return method.status();
  if (method->rules.streaming != codegen::Streaming::kNone)
    return CallStreamingMethod(context, to, name, *method);
  absl::StatusOr<std::string> payload = EncodeJson(*method->schema, *method->descriptor->input_type(),
                                                   context.request.body, context.request_options.options);
  if (!payload.ok()) return payload.status();
  if (absl::Status keyed = codegen::CheckRunKey(method->rules, context.request_options.options.key);
      !keyed.ok())
    return keyed;
  const auto decode = [called = *method](const std::string& reply) {
    return view::Payload{reply, called.schema->ToJson(*called.descriptor->output_type(), reply)};
  };
  RawCall call{.method = name,
               .payload = *std::move(payload),
               .wants_result = !method->rules.one_way,
               .delivery = DeliveryOf(method->rules)};
  if (node.empty()) return Dispatch(context, to, std::move(call), ReplyRenderer(decode));
  return DispatchFrom(node, context, to, std::move(call), ReplyRenderer(decode));
}

absl::Status SendRaw(RequestContext& context) {
  ForwardContentType(context);
  return Dispatch(context, context.subject, {.payload = std::move(context.request.body)},
                  ReplyRenderer([](const std::string& reply) { return view::Payload{reply}; }));
}

absl::Status PublishEvent(RequestContext& context) {
  if (absl::Status valid = wire::CheckTopic(context.subject); !valid.ok()) return valid;
  if (context.request_options.waits_for_result == true)
    return absl::InvalidArgumentError("an event has no result; leave out waybill-wait");
  std::string method;
  if (const std::optional<std::string> type = context.Parameter("type")) {
    absl::StatusOr<std::string> payload = EncodeEvent(context, *type);
    if (!payload.ok()) return payload.status();
    context.request.body = *std::move(payload);
    method = absl::StrCat(wire::Absl(wire::kEventMethodPrefix), *type);
  } else {
    ForwardContentType(context);
  }
  const auto render = [](const Success& success) {
    view::JsonObject json;
    json.Text("id", success.id.ToString()).Number("subscribers", success.subscribers);
    return JsonResponse(json.ToString(), kAccepted);
  };
  return Dispatch(context, {},
                  {.method = method, .payload = std::move(context.request.body), .topic = context.subject},
                  render);
}

absl::Status AwaitResult(RequestContext& context) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(context.subject);
  if (!id.ok()) return id.status();
  const absl::StatusOr<absl::Duration> wait = WaitTimeOf(context);
  if (!wait.ok()) return wait.status();
  const auto render = [decoder = ReplyDecoder(context)](const Success& success) {
    view::JsonObject json;
    json.Text("id", success.id.ToString());
    if (success.reply != nullptr) decoder.AddTo(json, success.id, *success.reply);
    return JsonResponse(json.ToString(), success.reply != nullptr ? kOk : kAccepted);
  };
  // Decoding the reply may ask that node, which must not delay the results of other calls.
  context.worker_group += FirstRemoteNode(context, *id);
  return AttachToCall(context, *id, *wait, render);
}

absl::Status ShowReply(RequestContext& context) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(context.subject);
  if (!id.ok()) return id.status();
  return ContinueForNode(context, FirstRemoteNode(context, *id), [id = *id](RequestContext& moved) {
    admin::Request request;
    request.set_node(id.node());
    *request.mutable_peek_result() = ToWire(id);
    const absl::StatusOr<admin::Response> response = Admin(moved.client).Ask(std::move(request));
    if (!response.ok()) return response.status();
    view::JsonObject json;
    json.Text("id", id.ToString());
    if (response->call().has_error()) {
      json.Object("failure", view::ErrorJson(response->call().error()));
    } else {
      ReplyDecoder(moved).AddTo(json, id, response->call().reply());
    }
    moved.Respond(json);
    return absl::OkStatus();
  });
}

}  // namespace waybill::http
