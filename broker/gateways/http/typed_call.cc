#include "broker/gateways/http/typed_call.h"

#include "absl/strings/ascii.h"
#include "rpc/client/gateway_api.h"
#include "rpc/wire/names.h"
#include "view/json_value.h"

namespace waybill::http {
namespace {

absl::StatusOr<std::shared_ptr<view::Schema>> SchemaWith(const RequestContext& context,
                                                         const Address& address, const std::string& method) {
  if (!view::IsBuiltInMethod(method)) return context.gateway.SchemaOf(context.account, address);
  static const absl::StatusOr<std::shared_ptr<view::Schema>> built_in = view::Schema::BuiltIn();
  return built_in;
}

}  // namespace

absl::StatusOr<HostedMethod> HostedMethod::Find(const RequestContext& context, const Address& address,
                                                const std::string& name) {
  if (absl::Status valid = wire::CheckMethodName(name); !valid.ok()) return valid;
  const absl::StatusOr<std::shared_ptr<view::Schema>> schema = SchemaWith(context, address, name);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<const google::protobuf::MethodDescriptor*> method = (*schema)->FindMethod(name);
  if (!method.ok()) return method.status();
  const absl::StatusOr<codegen::CallRules> rules = codegen::CallRulesOf(**method);
  if (!rules.ok()) return rules.status();
  return HostedMethod{.schema = *schema, .descriptor = *method, .rules = *rules};
}

absl::StatusOr<std::string> EncodeJson(view::Schema& schema, const google::protobuf::Descriptor& type,
                                       const std::string& json, CallOptions& options) {
  const absl::StatusOr<view::JsonValue> value =
      view::JsonValue::Parse(absl::StripAsciiWhitespace(json).empty() ? std::string_view("{}") : json);
  if (!value.ok()) return value.status();
  const auto message = schema.FromJson(type, *value);
  if (!message.ok()) return message.status();
  if (options.key.empty()) options.key = gateway_api::KeyFieldOf(**message);
  if (options.tenant.empty()) options.tenant = gateway_api::TenantFieldOf(**message);
  return gateway_api::EncodePayload(**message);
}

}  // namespace waybill::http
