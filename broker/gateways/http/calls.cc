#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/clients/permit.h"
#include "broker/gateways/http/dispatch.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/typed_call.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/units.h"
#include "view/payloads.h"
#include "waybill/wire_id.h"

namespace waybill::http {
namespace {

// Less could end before the broker has looked the result up.
constexpr absl::Duration kShortestPoll = absl::Seconds(1);

// Answers with the id, and with the reply if there is one.
Render Replying(std::function<view::Payload(const std::string&)> decode) {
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

// An event's type is in the schemas of its subscribers, which a publisher may not call. So the broker looks.
absl::StatusOr<std::string> EncodeEvent(Visit& visit, const std::string& type) {
  wire::Message event;
  event.set_topic(visit.subject);
  if (absl::Status allowed = core::Permit(visit.account).CheckSend(event, ""); !allowed.ok()) return allowed;
  const core::Account broker{.name = core::kOwnAccount, .role = core::Account::Role::kAdmin};
  if (const auto catalog = visit.gateway.broker().catalog()) {
    for (const auto& [address, hosted] : catalog->hosted) {
      const std::shared_ptr<view::Schema> schema = visit.gateway.SchemaOf(broker, address).value_or(nullptr);
      if (const auto* found = schema ? schema->FindType(type) : nullptr)
        return Encode(*schema, *found, visit.request.body, visit.terms.options);
    }
  }
  return absl::NotFoundError("no application's schema has the type " + wire::Quoted(type));
}

absl::StatusOr<absl::Duration> PollTimeOf(const Visit& visit) {
  if (!visit.parameter) return kDefaultWait;
  absl::StatusOr<absl::Duration> wait = wire::ParseDuration(*visit.parameter);
  if (!wait.ok() || (*wait >= kShortestPoll && *wait <= kLongestWait)) return wait;
  return absl::InvalidArgumentError("wait must be from 1s to 5m");
}

// Shows a kept reply. An application gets only those that are meant for it; an operator may be looking at
// anyone's. Only the history knows a reply's caller and method.
class ReplyReader {
 public:
  explicit ReplyReader(const Visit& visit)
      : admin_(visit.client),
        name_(visit.source),
        is_operator_(visit.account.role != core::Account::Role::kApplication),
        has_named_itself_(!visit.terms.as.empty()) {}

  view::Payload Show(const MessageId& id, const std::string& reply) const {
    // This node mostly knows enough, and another may have gone silent.
    admin::Request request;
    *request.mutable_trace() = ToWire(id);
    const admin::Response here = admin_.Ask(std::move(request)).value_or(admin::Response());
    for (const admin::MessageReport& report : here.messages()) {
      view::Payload shown = Show(report, reply);
      if (shown.json || report.message().method().empty()) return shown;
    }
    if (const absl::StatusOr<admin::MessageReport> last = admin_.Trace(id); last.ok())
      return Show(*last, reply);
    return is_operator_ && !has_named_itself_ ? view::Payload{.bytes = "", .hidden_bytes = reply.size()}
                                              : view::Payload{reply};
  }

 private:
  view::Payload Show(const admin::MessageReport& report, const std::string& reply) const {
    const view::Receiver receiver = view::Receiver::Of(report);
    const wire::Message& call = report.message();
    view::PayloadDecoder decoder(admin_);
    return is_operator_ && call.source() != name_ ? decoder.MaskedReply(receiver, call.method(), reply)
                                                  : decoder.Reply(receiver, call.method(), reply);
  }

  Admin admin_;
  std::string name_;
  bool is_operator_;
  bool has_named_itself_;
};

}  // namespace

absl::Status CallMethod(Visit& visit) {
  const size_t slash = visit.subject.find('/');
  if (slash == std::string::npos)
    return absl::InvalidArgumentError("the path must be /api/v1/call/ADDRESS/pkg.Service/Method");
  const Address to = visit.subject.substr(0, slash);
  const std::string name = visit.subject.substr(slash + 1);
  const absl::StatusOr<HostedMethod> method = HostedMethod::Find(visit, to, name);
  if (!method.ok()) return method.status();
  absl::StatusOr<std::string> payload =
      Encode(*method->schema, *method->descriptor->input_type(), visit.request.body, visit.terms.options);
  if (!payload.ok()) return payload.status();
  const auto decode = [called = *method](const std::string& reply) {
    return view::Payload{reply, called.schema->ToJson(*called.descriptor->output_type(), reply)};
  };
  return Dispatch(visit, to,
                  {.method = name,
                   .payload = *std::move(payload),
                   .wants_result = !method->rules.one_way,
                   .delivery = DeliveryOf(method->rules)},
                  Replying(decode));
}

absl::Status SendRaw(Visit& visit) {
  return Dispatch(visit, visit.subject, {.payload = std::move(visit.request.body)},
                  Replying([](const std::string& reply) { return view::Payload{reply}; }));
}

absl::Status PublishEvent(Visit& visit) {
  if (absl::Status valid = wire::CheckTopic(visit.subject); !valid.ok()) return valid;
  if (visit.terms.waits_for_result == true)
    return absl::InvalidArgumentError("an event has no result; leave out waybill-wait");
  std::string method;
  if (visit.parameter) {
    absl::StatusOr<std::string> payload = EncodeEvent(visit, *visit.parameter);
    if (!payload.ok()) return payload.status();
    visit.request.body = *std::move(payload);
    method = absl::StrCat(wire::Absl(wire::kEventMethodPrefix), *visit.parameter);
  }
  const auto render = [](const Success& success) {
    view::JsonObject json;
    json.Text("id", success.id.ToString()).Number("subscribers", success.subscribers);
    return JsonResponse(json.ToString(), kAccepted);
  };
  return Dispatch(visit, {},
                  {.method = method, .payload = std::move(visit.request.body), .topic = visit.subject},
                  render);
}

absl::Status AwaitResult(Visit& visit) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(visit.subject);
  if (!id.ok()) return id.status();
  const absl::StatusOr<absl::Duration> wait = PollTimeOf(visit);
  if (!wait.ok()) return wait.status();
  const auto decode = [reader = ReplyReader(visit), id = *id](const std::string& reply) {
    return reader.Show(id, reply);
  };
  return Rejoin(visit, *id, *wait, Replying(decode));
}

}  // namespace waybill::http
