#include <array>
#include <vector>

#include "broker/gateways/http/routes.h"
#include "broker/gateways/http/schema_index.h"
#include "codegen/call_rules.h"
#include "view/masking.h"
#include "waybill/options.pb.h"

namespace waybill::http {
namespace {

namespace pb = google::protobuf;
using view::JsonObject;

JsonObject MethodJson(const pb::MethodDescriptor& described) {
  constexpr std::array kDeliveries{"persistent", "transient", "direct"};
  // A method whose options are unusable says so when it is called.
  const codegen::CallRules rules = codegen::CallRulesOf(described).value_or(codegen::CallRules());
  JsonObject json;
  json.Text("name", described.name())
      .Text("comment", CommentOn(described))
      .Text("request", described.input_type()->full_name())
      .Text("response", described.output_type()->full_name())
      .Text("delivery", kDeliveries.at(static_cast<size_t>(rules.delivery)))
      .Flag("one_way", rules.one_way)
      .Flag("bulk", described.options().GetExtension(waybill::method).has_bulk())
      .Flag("streaming", described.client_streaming() || described.server_streaming())
      .Flag("client_streaming", described.client_streaming());
  if (rules.workflow) json.Flag("workflow", true);
  if (rules.signal) json.Flag("signal", true);
  return json;
}

JsonObject ServiceJson(const pb::ServiceDescriptor* described) {
  std::vector<JsonObject> methods(described->method_count());
  for (int i = 0; i < described->method_count(); ++i) methods[i] = MethodJson(*described->method(i));
  return JsonObject()
      .Text("name", described->full_name())
      .Text("version", described->options().GetExtension(waybill::service).version())
      .Text("comment", CommentOn(*described))
      .Objects("methods", methods);
}

JsonObject FieldJson(const pb::FieldDescriptor& described) {
  const pb::FieldDescriptor& value = ValueField(described);
  JsonObject json;
  json.Text("name", described.name())
      .Text("type", value.message_type() != nullptr ? "message" : value.type_name());
  if (value.message_type() != nullptr) json.Text("type_name", value.message_type()->full_name());
  if (value.enum_type() != nullptr) json.Text("type_name", value.enum_type()->full_name());
  json.Text("comment", CommentOn(described));
  if (described.is_map()) json.Text("map_key", described.message_type()->map_key()->type_name());
  if (described.is_repeated() && !described.is_map()) json.Flag("repeated", true);
  // A message, and a member of a oneof, can always be left out.
  const bool is_optional = described.has_presence() && !described.is_required() &&
                           described.message_type() == nullptr &&
                           described.real_containing_oneof() == nullptr;
  if (is_optional) json.Flag("optional", true);
  if (const pb::OneofDescriptor* oneof = described.real_containing_oneof()) json.Text("oneof", oneof->name());
  if (described.options().GetExtension(waybill::field).key()) json.Flag("key", true);
  if (described.options().GetExtension(waybill::field).tenant()) json.Flag("tenant", true);
  if (view::IsSensitive(described)) json.Flag("sensitive", true);
  return json;
}

JsonObject TypesJson(const SchemaIndex& index) {
  JsonObject json;
  for (const auto& [name, type] : index.messages) {
    std::vector<JsonObject> fields(type->field_count());
    for (int i = 0; i < type->field_count(); ++i) fields[i] = FieldJson(*type->field(i));
    json.Object(name, JsonObject().Text("comment", CommentOn(*type)).Objects("fields", fields));
  }
  return json;
}

JsonObject EnumsJson(const SchemaIndex& index) {
  JsonObject json;
  for (const auto& [name, type] : index.enums) json.Texts(name, ValueNames(*type));
  return json;
}

}  // namespace

absl::Status ListServices(RequestContext& context) {
  const auto application_json = [](const auto& address_and_schema) {
    const SchemaIndex index(*address_and_schema.second);
    return JsonObject()
        .Text("address", address_and_schema.first)
        .Objects("services", view::EachAsJson(index.services, ServiceJson))
        .Object("types", TypesJson(index))
        .Object("enums", EnumsJson(index));
  };
  context.Respond(JsonObject().Objects(
      "applications", view::EachAsJson(context.gateway.Schemas(context.account), application_json)));
  return absl::OkStatus();
}

}  // namespace waybill::http
