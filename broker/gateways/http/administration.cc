#include <utility>

#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/visit.h"
#include "codegen/encoded_schema.h"
#include "rpc/wire/names.h"
#include "view/json_value.h"
#include "view/report.h"
#include "view/schema.h"
#include "view/states.h"

namespace waybill::http {
namespace {

namespace pb = google::protobuf;
using view::JsonObject;
using view::JsonValue;
using view::ProtoJson;

const pb::Descriptor* TypeOfMember(const pb::Descriptor& type, const std::string& name) {
  const pb::FieldDescriptor* field = type.FindFieldByName(name);
  if (field == nullptr) field = type.FindFieldByCamelcaseName(name);
  return field == nullptr ? nullptr : field->message_type();
}

// Turns each id that is given as text into the message that it stands for.
absl::Status SpellOutIds(const pb::Descriptor& type, JsonValue& value) {
  if (&type == wire::Id::descriptor() && value.kind == JsonValue::Kind::kText) {
    const absl::StatusOr<MessageId> id = MessageId::Parse(value.text);
    if (!id.ok()) return id.status();
    value.kind = JsonValue::Kind::kObject;
    for (const auto& [name, text] : {std::pair("node", id->node()),
                                     {"stream", std::to_string(id->stream())},
                                     {"number", std::to_string(id->number())}})
      value.items.push_back({.kind = JsonValue::Kind::kText, .text = text, .name = name});
    return absl::OkStatus();
  }
  absl::Status status;
  for (JsonValue& member : value.items) {
    if (const pb::Descriptor* inner = TypeOfMember(type, member.name))
      status.Update(SpellOutIds(*inner, member));
  }
  return status;
}

absl::StatusOr<admin::Request> ReadRequest(const std::string& body) {
  // For its errors, which name the nearest known field.
  static const std::unique_ptr<view::Schema> schema =
      *view::Schema::Decode(codegen::EncodeSchema({admin::Request::descriptor()->file()}));
  absl::StatusOr<JsonValue> json = JsonValue::Parse(body);
  if (!json.ok()) return json.status();
  if (absl::Status ids = SpellOutIds(*admin::Request::descriptor(), *json); !ids.ok()) return ids;
  admin::Request request;
  const auto read = schema->FromJson(*schema->FindType(std::string(request.GetTypeName())), json->ToString());
  if (!read.ok()) return read.status();
  if (!request.ParseFromString((*read)->SerializeAsString()) ||
      request.kind_case() == admin::Request::KIND_NOT_SET)
    return absl::InvalidArgumentError(R"(the request asks for nothing; write for example {"status": {}})");
  if (request.has_backup())
    return absl::InvalidArgumentError(
        "a backup cannot be masked, and so is not for HTTP; use `waybill backup`");
  return request;
}

JsonObject SummarisedJson(const admin::MessageReport& report) {
  return view::ReportJson(report).Text("summary", view::Whereabouts(report));
}

// The parts of a response that hold users' bytes.
JsonObject DecodedParts(const Visit& visit, const admin::Request& request, const admin::Response& response) {
  view::PayloadDecoder decoder{Admin(visit.client)};
  const auto message_json = [&](const admin::MessageReport& report) {
    JsonObject json = SummarisedJson(report);
    if (request.has_peek() || request.has_list_dead()) decoder.Masked(report).AddTo(json, "payload");
    return json;
  };
  const view::Receiver owner = view::Receiver::At(
      request.list_states().application(), request.node().empty() ? visit.client.node() : request.node());
  const auto state_json = [&](const admin::KeyState& entry) {
    return view::StateJson(entry, owner, decoder);
  };
  return JsonObject()
      .Objects("messages", view::EachAsJson(response.messages(), message_json))
      .Objects("states", view::EachAsJson(response.states(), state_json));
}

absl::StatusOr<admin::Response> AskStatus(const Visit& visit) {
  admin::Request request;
  request.mutable_status();
  request.set_node(visit.parameter.value_or(""));
  if (!request.node().empty()) {
    if (absl::Status valid = wire::CheckName("node", request.node()); !valid.ok()) return valid;
  }
  return Admin(visit.client).Ask(std::move(request));
}

const char* RoleName(core::Account::Role role) {
  if (role == core::Account::Role::kAdmin) return "admin";
  return role == core::Account::Role::kReader ? "reader" : "application";
}

}  // namespace

absl::Status Administer(Visit& visit) {
  const absl::StatusOr<admin::Request> request = ReadRequest(visit.request.body);
  if (!request.ok()) return request.status();
  absl::StatusOr<admin::Response> response = Admin(visit.client).Ask(*request);
  if (!response.ok()) return response.status();
  JsonObject json = DecodedParts(visit, *request, *response);
  response->clear_messages();
  response->clear_states();
  const absl::StatusOr<std::string> printed = ProtoJson(*response);
  const absl::StatusOr<JsonValue> rest = printed.ok() ? JsonValue::Parse(*printed) : printed.status();
  if (!rest.ok()) return absl::InternalError(rest.status().message());
  for (const JsonValue& member : rest->items) {
    if (member.name != "messages" && member.name != "states" && member.name != "records")
      json.Json(member.name, member.ToString());
  }
  visit.Respond(json);
  return absl::OkStatus();
}

absl::Status ShowStatus(Visit& visit) {
  const absl::StatusOr<admin::Response> response = AskStatus(visit);
  if (!response.ok()) return response.status();
  absl::StatusOr<std::string> json = ProtoJson(response->status());
  if (!json.ok()) return json.status();
  visit.exchange->Respond(JsonResponse(*std::move(json)));
  return absl::OkStatus();
}

absl::Status ShowMetrics(Visit& visit) {
  const absl::StatusOr<admin::Response> response = AskStatus(visit);
  if (!response.ok()) return response.status();
  visit.exchange->Respond({.content_type = "text/plain; version=0.0.4; charset=utf-8",
                           .body = visit.metrics.Render(response->status())});
  return absl::OkStatus();
}

absl::Status ShowJourney(Visit& visit) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(visit.subject);
  if (!id.ok()) return id.status();
  const absl::StatusOr<Journey> journey = Admin(visit.client).Follow(*id);
  if (!journey.ok()) return journey.status();
  const auto unreachable_json = [](const Journey::Unreachable& one) {
    return JsonObject().Text("node", one.node).Text("why", std::string(one.why.message()));
  };
  visit.Respond(SummarisedJson(journey->reports.back())
                    .Objects("reports", view::EachAsJson(journey->reports, SummarisedJson))
                    .Objects("unreachable", view::EachAsJson(journey->unreachable, unreachable_json)));
  return absl::OkStatus();
}

absl::Status ShowAccount(Visit& visit) {
  const bool has_accounts = visit.account.name != core::kOwnAccount;
  visit.Respond(JsonObject()
                    .Text("account", has_accounts ? visit.account.name : "")
                    .Text("role", RoleName(visit.account.role))
                    .Flag("has_accounts", has_accounts)
                    .Text("node", visit.client.node()));
  return absl::OkStatus();
}

}  // namespace waybill::http
