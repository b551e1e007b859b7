// openapi.json describes the fixed routes. This adds a path for each hosted method, with its types.
#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "broker/gateways/http/schema_index.h"
#include "view/json_value.h"

namespace waybill::http {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using view::JsonObject;
using view::JsonValue;

constexpr const char* kFixedRoutes =
#include "openapi.inc"
    ;

JsonObject OfType(std::string_view type) { return JsonObject().Text("type", type); }
JsonObject Reference(const std::string& name) { return JsonObject().Text("$ref", "#/components/" + name); }

JsonObject SchemaOf(const Field& value);

JsonObject SchemaOf(const pb::Descriptor& type) {
  if (!IsWellKnown(type)) return Reference(absl::StrCat("schemas/proto.", type.full_name()));
  if (type.name() == "Timestamp") return OfType("string").Text("format", "date-time");
  if (type.name() == "Duration" || type.name() == "FieldMask") return OfType("string");
  if (type.name() == "Value") return {};
  if (type.name() == "ListValue") return OfType("array");
  const bool wraps = type.file()->name() == "google/protobuf/wrappers.proto" && type.field_count() == 1;
  return wraps && type.field(0)->message_type() == nullptr ? SchemaOf(*type.field(0)) : OfType("object");
}

JsonObject SchemaOf(const Field& value) {
  switch (value.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return SchemaOf(*value.message_type());
    case Field::CPPTYPE_ENUM:
      return OfType("string").Texts("enum", ValueNames(*value.enum_type()));
    case Field::CPPTYPE_STRING:
      return value.type() == Field::TYPE_BYTES ? OfType("string").Text("contentEncoding", "base64")
                                               : OfType("string");
    case Field::CPPTYPE_BOOL:
      return OfType("boolean");
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_DOUBLE:
      return OfType("number");
    case Field::CPPTYPE_INT64:
    case Field::CPPTYPE_UINT64:
      return OfType("string").Text("format", value.cpp_type_name());
    default:
      return OfType("integer").Text("format", value.cpp_type_name());
  }
}

JsonObject PropertyOf(const Field& field) {
  const JsonObject value = SchemaOf(ValueField(field));
  if (field.is_map()) return OfType("object").Object("additionalProperties", value);
  return field.is_repeated() ? OfType("array").Object("items", value) : value;
}

JsonObject DefinitionOf(const pb::Descriptor& type) {
  JsonObject properties;
  for (int i = 0; i < type.field_count(); ++i)
    properties.Object(type.field(i)->name(), PropertyOf(*type.field(i)));
  return OfType("object").Object("properties", properties);
}

JsonObject Content(const JsonObject& schema) {
  return JsonObject().Object("content",
                             JsonObject().Object("application/json", JsonObject().Object("schema", schema)));
}

// The schema describes each object of the stream.
JsonObject StreamOfReplies(const pb::Descriptor& type) {
  const JsonObject members = JsonObject()
                                 .Object("reply", SchemaOf(type))
                                 .Object("end", OfType("object"))
                                 .Object("error", OfType("object"));
  const JsonObject each = JsonObject().Object("schema", OfType("object").Object("properties", members));
  return JsonObject()
      .Text("description", "An object for each reply, and then one with `end` or `error`")
      .Object("content", JsonObject().Object("application/x-ndjson", each).Object("text/event-stream", each));
}

JsonObject OperationOf(const std::string& address, const pb::MethodDescriptor& method,
                       const JsonValue& headers) {
  const JsonObject reply = OfType("object").Object(
      "properties",
      JsonObject().Object("id", OfType("string")).Object("reply", SchemaOf(*method.output_type())));
  return JsonObject()
      .Texts("tags", {address})
      .Text("operationId", absl::StrCat(address, ".", method.full_name()))
      .Text("description", CommentOn(method))
      .Json("parameters", headers.ToString())
      .Object("requestBody", Content(SchemaOf(*method.input_type())))
      .Object("responses", JsonObject()
                               .Object("200", method.server_streaming()
                                                  ? StreamOfReplies(*method.output_type())
                                                  : Content(reply).Text("description", "The handler's reply"))
                               .Object("202", Reference("responses/Accepted"))
                               .Object("default", Reference("responses/Error")));
}

// Extends the document in openapi.json.
class Document {
 public:
  void Add(const std::string& address, const SchemaIndex& index) {
    for (const pb::ServiceDescriptor* service : index.services) {
      for (int i = 0; i < service->method_count(); ++i) AddMethod(address, *service->method(i));
    }
    for (const auto& [name, type] : index.messages) {
      if (types_.insert(name).second)
        Append(At(At(root_, "components"), "schemas"), "proto." + name, DefinitionOf(*type));
    }
  }

  std::string ToString() const { return root_.ToString(); }

 private:
  static JsonValue& At(JsonValue& object, std::string_view name) {
    return *std::ranges::find(object.items, name, &JsonValue::name);
  }

  static void Append(JsonValue& object, std::string name, const JsonObject& member) {
    object.items.emplace_back(*JsonValue::Parse(member.ToString())).name = std::move(name);
  }

  void AddMethod(const std::string& address, const pb::MethodDescriptor& method) {
    if (method.client_streaming()) return;
    JsonValue& paths = At(root_, "paths");
    const JsonValue& headers =
        At(At(At(paths, "/api/v1/call/{address}/{service}/{method}"), "post"), "parameters");
    Append(paths,
           absl::StrCat("/api/v1/call/", address, "/", method.service()->full_name(), "/", method.name()),
           JsonObject().Object("post", OperationOf(address, method, headers)));
  }

  JsonValue root_ = *JsonValue::Parse(kFixedRoutes);
  std::set<std::string> types_;
};

}  // namespace

absl::Status DescribeApi(RequestContext& context) {
  Document document;
  for (const auto& [address, schema] : context.gateway.Schemas(context.account))
    document.Add(address, SchemaIndex(*schema));
  context.writer->Write(JsonResponse(document.ToString()));
  return absl::OkStatus();
}

}  // namespace waybill::http
