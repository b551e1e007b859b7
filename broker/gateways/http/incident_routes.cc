// The routes that edit a dead letter, find correlated messages, and change sagas.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "broker/core/common/authorizer.h"
#include "broker/gateways/http/routes.h"
#include "rpc/wire/names.h"
#include "view/dead_letters.h"
#include "view/report.h"
#include "view/sagas.h"
#include "view/text.h"

namespace waybill::http {
namespace {

constexpr uint32_t kDefaultCorrelated = 1000;
constexpr uint32_t kMaxCorrelated = 10'000;

absl::Status RespondToEdit(RequestContext& context, const MessageId& id, const std::string& node,
                           view::EditMode mode) {
  const Admin admin(context.client);
  const absl::StatusOr<admin::MessageReport> letter =
      admin.GetDeadLetter(id, context.Parameter("application").value_or(""), node);
  if (!letter.ok()) return letter.status();
  view::PayloadDecoder decoder(admin);
  const absl::StatusOr<admin::Response> response =
      view::EditDeadLetter(admin, decoder, *letter, context.request.body, mode);
  if (!response.ok()) return response.status();
  const admin::MessageReport& edited = response->messages().empty() ? *letter : response->messages(0);
  view::JsonObject json = SummarisedJson(edited);
  decoder.Masked(edited).AddTo(json, "payload");
  context.Respond(json.Flag("changed", response->affected() > 0));
  return absl::OkStatus();
}

absl::Status ReadSagaMember(const view::JsonValue& member, view::SagaChangeRequest& request) {
  static const std::vector<std::string> known{"action", "keys",  "keys_base64", "phase",
                                              "method", "event", "reason",      "request_id"};
  const std::string& name = member.name;
  if (std::ranges::count(known, name) == 0)
    return absl::InvalidArgumentError(
        absl::StrCat("unknown member ", wire::Quoted(name), view::NameHint(name, known)));
  if (name.starts_with("keys")) return ReadKeyList(member, request.keys);
  if (name == "event") {
    request.event = member;
    return absl::OkStatus();
  }
  if (member.kind != view::JsonValue::Kind::kText)
    return absl::InvalidArgumentError(name + " must be a string");
  if (name == "phase") request.change.set_phase(member.text);
  if (name == "method") request.change.set_method(member.text);
  if (name == "reason") request.change.set_reason(member.text);
  if (name == "request_id") request.change.set_request_id(member.text);
  if (admin::SagaChange::Action action{};
      name == "action" && admin::SagaChange::Action_Parse(absl::AsciiStrToUpper(member.text), &action))
    request.change.set_action(action);
  return absl::OkStatus();
}

absl::StatusOr<view::SagaChangeRequest> ReadSagaChange(const std::string& body) {
  const absl::StatusOr<view::JsonValue> json = view::JsonValue::Parse(body);
  if (!json.ok()) return json.status();
  if (json->kind != view::JsonValue::Kind::kObject)
    return absl::InvalidArgumentError("the body must be an object");
  view::SagaChangeRequest request;
  for (const view::JsonValue& member : json->items) {
    if (absl::Status read = ReadSagaMember(member, request); !read.ok()) return read;
  }
  if (request.change.action() == admin::SagaChange::NO_ACTION)
    return absl::InvalidArgumentError("action must be send, compensate or drop");
  if (request.change.action() != admin::SagaChange::SEND && json->Find("event") != nullptr)
    return absl::InvalidArgumentError("an event goes only with the action send");
  // An empty choice must not turn into every saga of the phase.
  if (request.keys.empty() && (json->Find("keys") != nullptr || json->Find("keys_base64") != nullptr))
    return absl::InvalidArgumentError("the list of keys is empty");
  return request;
}

}  // namespace

absl::Status CheckIsAdmin(const RequestContext& context) {
  admin::Request change;
  change.mutable_edit_dead();
  return core::Authorizer(context.account).CheckRequest(change);
}

absl::Status ReadKeyList(const view::JsonValue& list, std::vector<std::string>& keys) {
  if (list.kind != view::JsonValue::Kind::kList)
    return absl::InvalidArgumentError(list.name + " must be a list");
  for (const view::JsonValue& key : list.items) {
    if (key.kind != view::JsonValue::Kind::kText) return absl::InvalidArgumentError("a key must be a string");
    if (list.name == "keys") {
      keys.push_back(key.text);
    } else if (!absl::Base64Unescape(key.text, &keys.emplace_back())) {
      return absl::InvalidArgumentError(wire::Quoted(key.text) + " is not Base64");
    }
  }
  return absl::OkStatus();
}

absl::Status EditDeadLetter(RequestContext& context) {
  if (absl::Status allowed = CheckIsAdmin(context); !allowed.ok()) return allowed;
  const absl::StatusOr<MessageId> id = MessageId::Parse(context.subject);
  if (!id.ok()) return id.status();
  const absl::StatusOr<std::string> node = NodeParameter(context);
  if (!node.ok()) return node.status();
  const std::string replace = context.Parameter("replace").value_or("false");
  if (replace != "true" && replace != "false")
    return absl::InvalidArgumentError("replace must be true or false");
  const view::EditMode mode = replace == "true" ? view::EditMode::kReplace : view::EditMode::kPatch;
  return ContinueForNode(context, *node, [id = *id, node = *node, mode](RequestContext& moved) {
    return RespondToEdit(moved, id, node, mode);
  });
}

absl::Status ShowCorrelated(RequestContext& context) {
  uint32_t limit = kDefaultCorrelated;
  if (const std::optional<std::string> text = context.Parameter("limit");
      text && (!absl::SimpleAtoi(*text, &limit) || limit == 0 || limit > kMaxCorrelated))
    return absl::InvalidArgumentError(absl::StrCat("limit must be from 1 to ", kMaxCorrelated));
  return ContinueForNode(context, kAnyNode, [limit](RequestContext& moved) {
    const absl::StatusOr<Correlated> found = Admin(moved.client).FindCorrelated(moved.subject, limit);
    if (!found.ok()) return found.status();
    moved.Respond(view::JsonObject()
                      .Objects("messages", view::EachAsJson(found->reports, SummarisedJson))
                      .Flag("more", found->more)
                      .Objects("unreachable", view::EachAsJson(found->unreachable, UnreachableJson)));
    return absl::OkStatus();
  });
}

absl::Status ChangeSagas(RequestContext& context) {
  if (absl::Status allowed = CheckIsAdmin(context); !allowed.ok()) return allowed;
  if (absl::Status valid = wire::CheckName("application", context.subject); !valid.ok()) return valid;
  const absl::StatusOr<std::string> node = NodeParameter(context);
  if (!node.ok()) return node.status();
  absl::StatusOr<view::SagaChangeRequest> request = ReadSagaChange(context.request.body);
  if (!request.ok()) return request.status();
  request->change.set_application(context.subject);
  request->node = *node;
  return ContinueForNode(context, *node, [request = *std::move(request)](RequestContext& moved) {
    const absl::StatusOr<admin::Response> response = view::ChangeSagas(Admin(moved.client), request);
    if (response.ok()) moved.Respond(view::SagaChangeJson(*response));
    return response.status();
  });
}

}  // namespace waybill::http
