#include "codegen/call_rules.h"

#include "absl/strings/str_cat.h"
#include "codegen/protobuf_version.h"
#include "codegen/workflow_rules.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "waybill/options.pb.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

bool IsTextOrInteger(const pb::FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_STRING:
    case pb::FieldDescriptor::CPPTYPE_INT32:
    case pb::FieldDescriptor::CPPTYPE_INT64:
    case pb::FieldDescriptor::CPPTYPE_UINT32:
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return true;
    default:
      return false;
  }
}

absl::Status CheckField(const pb::FieldDescriptor& field, const char* role) {
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(
        absl::StrCat("field ", field.full_name(), " cannot be a ", role, ": ", why));
  };
  const std::string rule = absl::StrCat("; a ", role, " is one string, bytes or integer field");
  if (field.is_repeated()) return refuse(absl::StrCat("it is ", field.is_map() ? "a map" : "repeated", rule));
  if (!IsTextOrInteger(field)) return refuse(absl::StrCat("its type is ", field.type_name(), rule));
#if WAYBILL_OLD_PROTOBUF
  if (field.options().ctype() != pb::FieldOptions::STRING)
    return refuse("its ctype option hides it from C++");
#endif
  if (field.options().GetExtension(waybill::field).sensitive())
    return refuse(absl::StrCat("it is sensitive, and ", role, "s are shown to operators"));
  return absl::OkStatus();
}

absl::StatusOr<const pb::FieldDescriptor*> MarkedFieldOf(const pb::Descriptor& message,
                                                         bool (FieldRules::*is_marked)() const,
                                                         const char* role) {
  const pb::FieldDescriptor* marked = nullptr;
  for (int i = 0; i < message.field_count(); ++i) {
    const pb::FieldDescriptor& field = *message.field(i);
    if (!(field.options().GetExtension(waybill::field).*is_marked)()) continue;
    if (absl::Status usable = CheckField(field, role); !usable.ok()) return usable;
    if (marked != nullptr) {
      return absl::InvalidArgumentError(absl::StrCat("message ", message.full_name(), " has two ", role,
                                                     "s, ", marked->name(), " and ", field.name(),
                                                     "; mark only one"));
    }
    marked = &field;
  }
  return marked;
}

std::string TextOf(const pb::Message& request, const pb::FieldDescriptor* field) {
  const pb::Reflection& fields = *request.GetReflection();
  if (field == nullptr || (field->has_presence() && !fields.HasField(request, field))) return "";
  switch (field->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return std::to_string(fields.GetInt32(request, field));
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return std::to_string(fields.GetInt64(request, field));
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return std::to_string(fields.GetUInt32(request, field));
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(fields.GetUInt64(request, field));
    default:
      return fields.GetString(request, field);
  }
}

absl::StatusOr<Delivery> DeliveryOf(const pb::MethodDescriptor& method, bool one_way) {
  const MethodRules& rules = method.options().GetExtension(waybill::method);
  if (rules.workflow() || rules.signal()) return Delivery::kPersistent;
  DeliveryRule::Value rule = rules.delivery();
  if (rule == DeliveryRule::DEFAULT) rule = method.service()->options().GetExtension(service).delivery();
  switch (rule) {
    case DeliveryRule::DEFAULT:
      return one_way ? Delivery::kPersistent : Delivery::kDirect;
    case DeliveryRule::PERSISTENT:
      return Delivery::kPersistent;
    case DeliveryRule::TRANSIENT:
      return Delivery::kTransient;
    case DeliveryRule::DIRECT:
      return Delivery::kDirect;
    default:
      return absl::InvalidArgumentError(absl::StrCat("rpc ", method.full_name(), " has delivery rule ", rule,
                                                     ", which this version of Waybill does not know"));
  }
}

absl::StatusOr<CallRules> StreamingRulesOf(const pb::MethodDescriptor& method) {
  if (method.client_streaming())
    return CallRules{.streaming = method.server_streaming() ? Streaming::kTwoWay : Streaming::kClient};
  const absl::StatusOr<const pb::FieldDescriptor*> key = KeyFieldOf(*method.input_type());
  if (!key.ok()) return key.status();
  const absl::StatusOr<const pb::FieldDescriptor*> tenant = TenantFieldOf(*method.input_type());
  if (!tenant.ok()) return tenant.status();
  const DeliveryRule::Value rule = method.options().GetExtension(waybill::method).delivery();
  return CallRules{.delivery = rule == DeliveryRule::PERSISTENT ? Delivery::kPersistent : Delivery::kDirect,
                   .key_field = *key,
                   .tenant_field = *tenant,
                   .streaming = Streaming::kServer};
}

}  // namespace

absl::StatusOr<CallRules> CallRulesOf(const pb::MethodDescriptor& method) {
  if (method.client_streaming() || method.server_streaming()) return StreamingRulesOf(method);
  const bool one_way = method.output_type()->full_name() == "google.protobuf.Empty";
  const absl::StatusOr<Delivery> delivery = DeliveryOf(method, one_way);
  if (!delivery.ok()) return delivery.status();
  const absl::StatusOr<const pb::FieldDescriptor*> key = KeyFieldOf(*method.input_type());
  if (!key.ok()) return key.status();
  const absl::StatusOr<const pb::FieldDescriptor*> tenant = TenantFieldOf(*method.input_type());
  if (!tenant.ok()) return tenant.status();
  if (absl::Status usable = CheckWorkflowOptions(method); !usable.ok()) return usable;
  const MethodRules& rules = method.options().GetExtension(waybill::method);
  return CallRules{.delivery = *delivery,
                   .one_way = one_way,
                   .key_field = *key,
                   .tenant_field = *tenant,
                   .workflow = rules.workflow(),
                   .signal = rules.signal()};
}

absl::StatusOr<const pb::FieldDescriptor*> KeyFieldOf(const pb::Descriptor& message) {
  return MarkedFieldOf(message, &FieldRules::key, "key");
}

absl::StatusOr<const pb::FieldDescriptor*> TenantFieldOf(const pb::Descriptor& message) {
  return MarkedFieldOf(message, &FieldRules::tenant, "tenant");
}

std::string KeyOf(const pb::Message& request, const CallRules& rules) {
  return TextOf(request, rules.key_field);
}

absl::Status CheckRunKey(const CallRules& rules, const std::string& key) {
  if (!key.empty() || !(rules.workflow || rules.signal) || rules.key_field == nullptr)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a workflow's ", rules.workflow ? "start" : "signal",
                                                 " needs a key, which names the run: set the field \"",
                                                 rules.key_field->name(), "\" of ",
                                                 rules.key_field->containing_type()->full_name()));
}

std::string TenantOf(const pb::Message& request, const CallRules& rules) {
  return TextOf(request, rules.tenant_field);
}

}  // namespace waybill::codegen
