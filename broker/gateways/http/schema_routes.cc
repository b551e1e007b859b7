#include <string>
#include <utility>

#include "broker/core/common/authorizer.h"
#include "broker/gateways/http/routes.h"
#include "rpc/wire/names.h"
#include "view/json_value.h"
#include "view/proto_files.h"
#include "waybill/schema_check.h"

namespace waybill::http {
namespace {

// `kind` is an admin request of the kind that is to follow, so that nothing is parsed for an account that may
// not make it.
absl::StatusOr<wire::Schema> SchemaInBody(const RequestContext& context, const admin::Request& kind) {
  using view::JsonValue;
  if (absl::Status allowed = core::Authorizer(context.account).CheckRequest(kind); !allowed.ok())
    return allowed;
  const absl::StatusOr<JsonValue> body = JsonValue::Parse(context.request.body);
  if (!body.ok()) return body.status();
  absl::Status wrong = absl::InvalidArgumentError(
      R"(the body must be {"files": {"NAME.proto": "its text"}}, with at least one file)");
  const JsonValue* files = body->Find("files");
  if (files == nullptr || body->items.size() != 1 || files->kind != JsonValue::Kind::kObject ||
      files->items.empty())
    return wrong;
  codegen::ProtoFiles protos;
  for (const JsonValue& file : files->items) {
    if (file.kind != JsonValue::Kind::kText) return wrong;
    protos.texts[file.name] = file.text;
  }
  absl::StatusOr<view::ParsedProtos> parsed = view::ParseProtos(protos);
  if (!parsed.ok()) return parsed.status();
  return std::move(parsed->schema);
}

}  // namespace

absl::Status CheckSchemaFiles(RequestContext& context) {
  admin::Request kind;
  kind.mutable_check_schema();
  const absl::StatusOr<wire::Schema> schema = SchemaInBody(context, kind);
  if (!schema.ok()) return schema.status();
  return ContinueForNode(context, kAnyNode, [schema = *schema](RequestContext& moved) {
    const absl::StatusOr<SchemaReport> report = CheckSchema(Admin(moved.client), moved.subject, schema);
    if (report.ok()) moved.Respond(view::SchemaReportJson(*report));
    return report.status();
  });
}

absl::Status AddSchemaFiles(RequestContext& context) {
  admin::Request request;
  request.set_node(context.Parameter("node").value_or(""));
  absl::Status valid = wire::CheckName("application", context.subject);
  if (!request.node().empty()) valid.Update(wire::CheckName("node", request.node()));
  if (!valid.ok()) return valid;
  request.mutable_set_schema()->set_application(context.subject);
  absl::StatusOr<wire::Schema> schema = SchemaInBody(context, request);
  if (!schema.ok()) return schema.status();
  *request.mutable_set_schema()->mutable_schema() = *std::move(schema);
  return ContinueForNode(context, request.node(), [request](RequestContext& moved) {
    const absl::StatusOr<admin::Response> response = Admin(moved.client).Ask(request);
    if (!response.ok()) return response.status();
    moved.Respond(view::JsonObject()
                      .Texts("services", view::ServiceNames(request.set_schema().schema()))
                      .Texts("warnings", {response->warnings().begin(), response->warnings().end()}));
    return absl::OkStatus();
  });
}

}  // namespace waybill::http
