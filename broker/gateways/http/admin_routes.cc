#include <algorithm>
#include <array>
#include <utility>

#include "broker/gateways/http/reasons.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "broker/gateways/http/schedule_json.h"
#include "codegen/encoded_schema.h"
#include "rpc/wire/names.h"
#include "view/dead_letters.h"
#include "view/json_value.h"
#include "view/report.h"
#include "view/sagas.h"
#include "view/schedules.h"
#include "view/schema.h"
#include "view/states.h"
#include "waybill/wire_id.h"

namespace waybill::http {
namespace {

namespace pb = google::protobuf;
using view::JsonObject;
using view::JsonValue;
using view::ProtoJson;

// These members of a response are for requests that this route refuses.
constexpr std::array kUnshownMembers{"records", "runs", "journal", "skipped_runs"};

absl::Status ExpandId(JsonValue& value) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(value.text);
  if (!id.ok()) return id.status();
  value.kind = JsonValue::Kind::kObject;
  for (const auto& [name, text] : {std::pair("node", id->node()),
                                   {"stream", std::to_string(id->stream())},
                                   {"number", std::to_string(id->number())}})
    value.items.push_back({.kind = JsonValue::Kind::kText, .text = text, .name = name});
  return absl::OkStatus();
}

// A request may give ids and reasons as reports show them. This rewrites them in protobuf's JSON mapping.
absl::Status ExpandShortForms(const pb::Descriptor& type, JsonValue& value) {
  if (&type == wire::Id::descriptor() && value.kind == JsonValue::Kind::kText) return ExpandId(value);
  absl::Status status;
  for (JsonValue& member : value.items) {
    if (value.kind == JsonValue::Kind::kList) status.Update(ExpandShortForms(type, member));
    const pb::FieldDescriptor* field = type.FindFieldByName(member.name);
    if (field == nullptr) field = type.FindFieldByCamelcaseName(member.name);
    if (field == nullptr) continue;
    if (field->message_type() != nullptr) status.Update(ExpandShortForms(*field->message_type(), member));
    if (field->enum_type() != admin::MessageReport::Reason_descriptor()) continue;
    if (const auto reason = ParseReason(member.text); reason.ok())
      member.text = admin::MessageReport::Reason_Name(*reason);
  }
  return status;
}

absl::Status CheckNoEmptyCondition(const JsonValue& selection) {
  for (const JsonValue& member : selection.items) {
    const bool is_text = member.name == "error" || member.name == "method";
    if ((is_text && member.text.empty()) || (member.name == "id" && member.kind == JsonValue::Kind::kNull))
      return absl::InvalidArgumentError("the condition " + wire::Quoted(member.name) + " is empty");
  }
  return absl::OkStatus();
}

// Protocol Buffers cannot tell an empty condition from none, and without one a retry or a drop takes every
// letter.
absl::Status CheckNamesSomething(const JsonValue& request) {
  for (const JsonValue& kind : request.items) {
    const JsonValue* ids = kind.Find("ids");
    const JsonValue* group = kind.Find("group");
    if (ids != nullptr && ids->items.empty()) return absl::InvalidArgumentError("the list of ids is empty");
    if (group != nullptr && group->text.empty()) return absl::InvalidArgumentError("the group's id is empty");
  }
  for (const char* name : {"retry_dead", "retryDead", "drop_dead", "dropDead"}) {
    const JsonValue* selection = request.Find(name);
    if (selection == nullptr) continue;
    if (absl::Status given = CheckNoEmptyCondition(*selection); !given.ok()) return given;
  }
  return absl::OkStatus();
}

absl::StatusOr<admin::Request> ReadRequest(const std::string& body) {
  // Schema's parser is used because its errors name the nearest known field.
  static const std::unique_ptr<view::Schema> schema =
      *view::Schema::Decode(codegen::EncodeSchema({admin::Request::descriptor()->file()}));
  absl::StatusOr<JsonValue> json = JsonValue::Parse(body);
  if (!json.ok()) return json.status();
  if (absl::Status ids = ExpandShortForms(*admin::Request::descriptor(), *json); !ids.ok()) return ids;
  if (absl::Status named = CheckNamesSomething(*json); !named.ok()) return named;
  if (absl::Status forms = ExpandScheduleForms(*json); !forms.ok()) return forms;
  admin::Request request;
  const auto read = schema->FromJson(*schema->FindType(std::string(request.GetTypeName())), json->ToString());
  if (!read.ok()) return read.status();
  if (!request.ParseFromString((*read)->SerializeAsString()) ||
      request.kind_case() == admin::Request::KIND_NOT_SET)
    return absl::InvalidArgumentError(R"(the request asks for nothing; write for example {"status": {}})");
  if (request.has_call() || request.has_peek_result())
    return absl::InvalidArgumentError("over HTTP, use /api/v1/call/ with ?node=, and /api/v1/replies/");
  if (request.has_list_runs() || request.has_show_run() || request.has_change_runs())
    return absl::InvalidArgumentError("over HTTP, use the routes under /api/v1/workflows/");
  if (request.has_strict())
    return absl::InvalidArgumentError("give the request itself; the broker makes it strict where it must");
  if (request.has_backup())
    return absl::InvalidArgumentError(
        "a backup cannot be masked, and so is not for HTTP; use `waybill backup`");
  return request;
}

// Decodes and masks the parts of a response that hold users' payloads.
JsonObject DecodedParts(const RequestContext& context, const admin::Request& request,
                        const admin::Response& response) {
  view::PayloadDecoder decoder{Admin(context.client)};
  const auto message_json = [&](const admin::MessageReport& report) {
    JsonObject json = SummarisedJson(report);
    if (request.has_peek() || request.has_list_dead()) decoder.Masked(report).AddTo(json, "payload");
    return json;
  };
  const view::Receiver owner = view::Receiver::At(
      request.list_states().application(), request.node().empty() ? context.client.node() : request.node());
  const auto state_json = [&](const admin::KeyState& entry) {
    return view::StateJson(entry, owner, decoder);
  };
  const auto schedule_json = [&](const admin::ScheduleStatus& status) {
    return view::ScheduleJson(status, owner.schema_node, decoder);
  };
  return JsonObject()
      .Objects("schedules", view::EachAsJson(response.schedules(), schedule_json))
      .Objects("messages", view::EachAsJson(response.messages(), message_json))
      .Objects("states", view::EachAsJson(response.states(), state_json))
      .Objects("groups", view::EachAsJson(response.groups(), view::GroupJson))
      .Objects("ended_sagas", view::EachAsJson(response.ended_sagas(), view::EndedSagaJson));
}

absl::StatusOr<admin::Response> AskStatus(const RequestContext& context, const std::string& node,
                                          bool with_methods, bool with_totals) {
  admin::Request request;
  request.mutable_status()->set_method_stats(with_methods);
  request.mutable_status()->set_partition_totals(with_totals);
  request.set_node(node);
  return Admin(context.client).Ask(std::move(request));
}

const char* RoleName(core::Account::Role role) {
  if (role == core::Account::Role::kAdmin) return "admin";
  return role == core::Account::Role::kReader ? "reader" : "application";
}

absl::Status RespondToAdminRequest(RequestContext& context, const admin::Request& request) {
  const Admin admin(context.client);
  absl::StatusOr<admin::Response> response =
      request.has_summarize_dead() ? admin.AskAll(request) : admin.Ask(request);
  if (!response.ok()) return response.status();
  JsonObject json = DecodedParts(context, request, *response);
  response->clear_messages();
  response->clear_schedules();
  response->clear_states();
  const absl::StatusOr<std::string> printed = ProtoJson(*response);
  const absl::StatusOr<JsonValue> rest = printed.ok() ? JsonValue::Parse(*printed) : printed.status();
  if (!rest.ok()) return absl::InternalError(rest.status().message());
  for (const JsonValue& member : rest->items) {
    if (json.Find(member.name) == nullptr && std::ranges::count(kUnshownMembers, member.name) == 0)
      json.Json(member.name, member.ToString());
  }
  context.Respond(json);
  return absl::OkStatus();
}

absl::Status RespondWithStatus(RequestContext& context, const std::string& node) {
  const std::string methods = context.Parameter("methods").value_or("false");
  if (methods != "true" && methods != "false")
    return absl::InvalidArgumentError("the parameter methods is true or false");
  const absl::StatusOr<admin::Response> response =
      AskStatus(context, node, methods == "true", /*with_totals=*/true);
  if (!response.ok()) return response.status();
  absl::StatusOr<std::string> json = ProtoJson(response->status());
  if (!json.ok()) return json.status();
  context.writer->Write(JsonResponse(*std::move(json)));
  return absl::OkStatus();
}

absl::Status RespondWithTrace(RequestContext& context, const MessageId& id) {
  const absl::StatusOr<Journey> journey = Admin(context.client).Follow(id);
  if (!journey.ok()) return journey.status();
  context.Respond(SummarisedJson(journey->reports.back())
                      .Objects("reports", view::EachAsJson(journey->reports, SummarisedJson))
                      .Objects("unreachable", view::EachAsJson(journey->unreachable, UnreachableJson)));
  return absl::OkStatus();
}

}  // namespace

JsonObject SummarisedJson(const admin::MessageReport& report) {
  return view::ReportJson(report).Text("summary", view::Whereabouts(report));
}

absl::StatusOr<std::string> NodeParameter(const RequestContext& context) {
  std::string node = context.Parameter("node").value_or("");
  if (absl::Status valid = node.empty() ? absl::OkStatus() : wire::CheckName("node", node); !valid.ok())
    return valid;
  return node;
}

JsonObject UnreachableJson(const Journey::Unreachable& unreachable) {
  return JsonObject().Text("node", unreachable.node).Text("why", std::string(unreachable.why.message()));
}

absl::Status ServeAdminRequest(RequestContext& context) {
  const absl::StatusOr<admin::Request> request = ReadRequest(context.request.body);
  if (!request.ok()) return request.status();
  return ContinueForNode(context, request->node(), [request = *request](RequestContext& moved) {
    return RespondToAdminRequest(moved, request);
  });
}

absl::Status CancelMessage(RequestContext& context) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(context.subject);
  if (!id.ok()) return id.status();
  const absl::StatusOr<std::string> node = NodeParameter(context);
  if (!node.ok()) return node.status();
  admin::Request request;
  request.set_node(*node);
  if (const std::optional<std::string> application = context.Parameter("application")) {
    if (application->empty()) return absl::InvalidArgumentError("the parameter application is empty");
    request.mutable_cancel_copy()->set_application(*application);
    *request.mutable_cancel_copy()->mutable_id() = ToWire(*id);
  } else {
    *request.mutable_cancel() = ToWire(*id);
  }
  return ContinueForNode(context, *node, [request](RequestContext& moved) {
    const absl::StatusOr<admin::Response> response = Admin(moved.client).Ask(request);
    if (response.ok()) moved.Respond(JsonObject().Number("cancelled", response->affected()));
    return response.status();
  });
}

absl::Status ShowStatus(RequestContext& context) {
  const absl::StatusOr<std::string> node = NodeParameter(context);
  if (!node.ok()) return node.status();
  return ContinueForNode(context, *node,
                         [node = *node](RequestContext& moved) { return RespondWithStatus(moved, node); });
}

absl::Status ShowMetrics(RequestContext& context) {
  const absl::StatusOr<admin::Response> response =
      AskStatus(context, "", /*with_methods=*/true, /*with_totals=*/false);
  if (!response.ok()) return response.status();
  context.writer->Write(
      {.content_type = metrics::kContentType, .body = context.metrics.Render(response->status())});
  return absl::OkStatus();
}

absl::Status ShowTrace(RequestContext& context) {
  const absl::StatusOr<MessageId> id = MessageId::Parse(context.subject);
  if (!id.ok()) return id.status();
  return ContinueForNode(context, FirstRemoteNode(context, *id),
                         [id = *id](RequestContext& moved) { return RespondWithTrace(moved, id); });
}

absl::Status ShowAccount(RequestContext& context) {
  const bool has_accounts = context.account.name != core::kOwnAccount;
  context.Respond(JsonObject()
                      .Text("account", has_accounts ? context.account.name : "")
                      .Text("role", RoleName(context.account.role))
                      .Flag("has_accounts", has_accounts)
                      .Text("node", context.client.node()));
  return absl::OkStatus();
}

}  // namespace waybill::http
